"""What a whole column says about one of its cells."""

from collections import Counter
from collections.abc import Iterator, Sequence

from exitgate.detection import lexicon, name_fields
from exitgate.detection.spans import Found


def names_among_names(
    texts: Sequence[str], cues: Sequence[str], doubtful: list[int], named: dict[int, list[Found]]
) -> Iterator[int]:
    """Under a bare "name", the cells that no list knows, where people outnumber things."""
    votes: Counter[str] = Counter()
    unsure = []
    for index in doubtful:
        if index in named:
            votes[cues[index]] += 1
        elif name_fields.fills(value := texts[index].strip()):
            sorts = set(map(lexicon.sort_of, value.split()))
            if lexicon.UNKNOWN in sorts or sorts.isdisjoint((lexicon.WORD, lexicon.OTHER)):
                unsure.append(index)
            else:
                votes[cues[index]] -= 1
    # One name among many strange words is as likely a product named after somebody.
    strange = Counter(cues[index] for index in unsure)
    return (i for i in unsure if votes[cues[i]] > 0 and 4 * votes[cues[i]] >= strange[cues[i]])
