"""A user's own conversations and jobs, with their answers and files."""

import io
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from starlette.responses import Response

from exitgate import dispatch
from exitgate.check import Send, evidence, intake
from exitgate.check.arguments import MAX_ATTACHED_BYTES
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Release
from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError
from exitgate.evidence import follow, index
from exitgate.evidence.filters import DAY, Filter
from exitgate.evidence.rows import hole
from exitgate.exits.answer import ANSWER, shares_of
from exitgate.exits.file import FILE, opened
from exitgate.labels import Sink
from exitgate.run.job import JOB
from exitgate.server.console.answers import TokenAnswer
from exitgate.server.console.calls import Call, Data, Done, attachment, not_found, segment
from exitgate.store import schema
from exitgate.store.database import Query, having
from exitgate.store.ledger import Entry, timestamp
from exitgate.store.schema import documents, items
from exitgate.users import User

PAGE = 25
_LATER = 2**40
_runs, _BEFORE = schema.runs, hole("before")


def _kept(kind: str) -> sa.Label[int]:
    own = items.c.run == _runs.c.key, items.c.kind == kind
    return sa.select(sa.func.count()).where(*own).scalar_subquery().label(f"{kind}s")


_SUMMARY = sa.select(_runs.c.id, _runs.c.updated, *map(_kept, (ANSWER, FILE, JOB)))
_MINE = having(_runs, "tenant", "user")
_RUN = Query(_SUMMARY.where(having(_runs, "key")))
_RUNS = Query(
    _SUMMARY.where(_MINE, _runs.c.updated < _BEFORE)
    .order_by(_runs.c.updated.desc())
    .limit(PAGE + 1)
)
# From the day's jobs to their runs: a busy user has far more runs than there are jobs.
_JOBS = Query(
    sa.select(items.c.run)
    .where(schema.IS_JOB, items.c.created > hole("after"))
    .where(sa.exists().where(_runs.c.key == items.c.run, _MINE))
    .order_by(items.c.created.desc())
    .limit(5)
)
_ITEMS = Query(
    sa.select(items.c.kind, items.c.id, items.c.created)
    .where(having(items, "run"), items.c.created < _BEFORE)
    .where(sa.or_(items.c.kind == ANSWER, items.c.kind == FILE))
    .order_by(items.c.created.desc())
    .limit(PAGE + 1)
)
_SHARED = Query(
    sa.select(items.c.id, items.c.created, _runs.c.user)
    .where(documents.c.kind == sa.bindparam("shares"), items.c.kind == ANSWER)
    .where(items.c.id == documents.c.id, _runs.c.key == items.c.run)
    .order_by(documents.c.id.desc())
    .limit(100)
)


def runs(call: Call) -> Data:
    user, before = call.user, call.number("before", _LATER)
    with call.gate.ledger.database.read() as tx:
        rows = tx.all(_RUNS, tenant=user.tenant, user=user.name, before=before)
        shared = tx.all(_SHARED, shares=shares_of(user))
    return {
        "runs": [_summary(call, row) for row in rows[:PAGE]],
        "next": rows[PAGE - 1].updated if rows[PAGE:] else None,
        "shared": [{"id": r.id, "owner": r.user, "created": timestamp(r.created)} for r in shared],
    }


def finished_jobs(call: Call) -> list[Data]:
    """Those of the last day, for a notice."""
    with call.gate.ledger.database.read() as tx:
        jobs = tx.all(_JOBS, tenant=call.user.tenant, user=call.user.name, after=time.time() - DAY)
        rows = [tx.one(_RUN, key=job.run) for job in jobs]
    found = (_summary(call, row) for row in rows)
    return [run for run in found if run["job"] and run["job"]["finished"]]


def run(call: Call) -> Data:
    scope = _scope(call)
    with call.gate.ledger.database.read() as tx:
        row = tx.one(_RUN, key=scope.state.key)
        kept = tx.all(_ITEMS, run=scope.state.key, before=call.number("before", _LATER))
    if row is None:
        raise not_found("run of yours")
    activity = _entries(call, scope, PAGE)
    shown = {kind: [item for item in kept[:PAGE] if item.kind == kind] for kind in (ANSWER, FILE)}
    return _summary(call, row) | {
        "answers": [_answer(call, scope, item) for item in shown[ANSWER]],
        "files": [_file(scope, item) for item in shown[FILE]],
        "activity": activity,
        "next": kept[PAGE - 1].created if kept[PAGE:] else None,
    }


def answer(call: Call) -> Data:
    return {"answer": TokenAnswer.find(call, call.text("answer")).describe(call.user)}


def expand(call: Call) -> Data:
    token = call.text("token")
    value = TokenAnswer.find(call, call.text("answer")).expand(call.user, token)
    return {"token": token, "value": value}


def share(call: Call) -> Done:
    found = TokenAnswer.find(call, call.text("answer"))
    other = User(call.text("user").strip(), call.user.tenant)
    found.share(other, by=call.user)
    return Done({"id": found.id, "with": other.name}, f"/answers/{segment(found.id)}?done=shared")


def download(call: Call) -> Response:
    """The file goes through its exit again, since the user's permission may have changed."""
    scope = _scope(call)
    if (stored := scope.state.get(FILE, call.text("file"))) is None:
        raise not_found("file")
    path = Path(stored["path"])
    content = _unchanged(call, scope, path, stored["bytes"])

    def render(release: Release) -> Rendered:
        checked = release.file_bytes(io.BytesIO(content), path.name)
        return Rendered((release.name(path.name), checked), Payload.of(checked))

    send = Send(Sink.FILE, render, task="download")
    return attachment(*dispatch.commit(scope, send, outcome="sent").content)


def _unchanged(call: Call, scope: Scope, path: Path, size: int) -> bytes:
    """Only bytes that this run exported: another tenant's job may have written to that path."""
    if size > MAX_ATTACHED_BYTES:
        remedy = f"The console serves files of up to {MAX_ATTACHED_BYTES >> 20} MB."
        raise EgressPolicyError("too_large", remedy)
    if path.is_file():
        with opened(path) as file:
            content = file.read(size + 1)
        digest = evidence.payload_digest(scope.state, Payload.of(content))
        if any(e.get("digest") == digest for e in _entries(call, scope, 10_000, sink=Sink.FILE)):
            return content
    raise EgressPolicyError("file_changed", "The file was moved or replaced since the run made it.")


def _scope(call: Call) -> Scope:
    services, user = call.gate.services, call.user
    return Scope(services, services.vault.run(user.tenant, user.name, call.text("run")), user)


def _entries(call: Call, scope: Scope, most: int, **more: str) -> list[Entry]:
    follow.catch_up(call.gate.ledger, steps=4)
    state = scope.state
    wanted = Filter.of(tenant=state.tenant, owner=state.user, run=state.id, **more)
    with call.gate.ledger.database.read() as tx:
        return index.search(tx, wanted, most)


def _summary(call: Call, row: Any) -> Data:
    job = None
    if row.jobs:
        state = call.gate.services.vault.run(call.user.tenant, call.user.name, row.id)
        job = state.get(JOB, state.key)
    if job:
        job |= {name: job[name] and timestamp(job[name]) for name in ("started", "finished")}
    counts = {"answer_count": row.answers, "file_count": row.files}
    return {"id": row.id, "updated": timestamp(row.updated), "job": job} | counts


def _answer(call: Call, scope: Scope, item: Any) -> Data:
    described = TokenAnswer(scope.services, scope.state, item.id).describe(call.user)
    return described | {"created": timestamp(item.created)}


def _file(scope: Scope, item: Any) -> Data:
    stored = scope.state.get(FILE, item.id)
    # With tokens: the name may hold originals, and a listing is not an exit.
    name = intake.keep(scope, lambda release: release.name(Path(stored["path"]).name))
    return {
        "id": item.id,
        "name": name,
        "bytes": stored["bytes"],
        "created": timestamp(item.created),
    }
