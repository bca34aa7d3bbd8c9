import pytest

from tests.detection.marked import DETECTOR, found


@pytest.mark.parametrize(
    ("cue", "case"),
    [
        ("phone", "«PHONE:2025550143»"),
        ("Customer Phone No.", " «PHONE:5550143» "),
        ("contact.phoneNumber", "«PHONE:2025550143.0»"),
        ("TEL (home)", "«PHONE:２０２５５５０１４３»"),
        ("phones", "«PHONE:5550143» (home); «PHONE:5550188»"),
        ("휴대폰 번호", "«PHONE:1023456789»"),
        ("E-Mail", "«EMAIL:root@localhost»"),
        ("ssn", "«NATIONAL_ID:536228145»"),
        ("주민등록번호", "«NATIONAL_ID:9001011234567»"),
        ("passport_number", "«NATIONAL_ID:X4821937»"),
        ("Account #", "«ACCOUNT:87352916»"),
        ("account", "«ACCOUNT:87352916»"),
        ("payeeAccount", "«ACCOUNT:87352916»"),
        ("계좌번호", "«ACCOUNT:110-432-889201»"),
        ("cardNumber", "«CARD:4111111111111112»"),
        ("dob", "«DATE_OF_BIRTH:1984-03-04T00:00:00»"),
        ("Date of birth", "«DATE_OF_BIRTH:30748»"),
        ("password", "«SECRET:hunter3x» [A-1]"),
        ("password", "[SECRET-1] (expired)"),
        ("authorization", "Bearer [SECRET-1]"),
        ("first name", "«PERSON:Will»"),
        ("LAST_NAME", "«PERSON:li»"),
        ("firstname", "«PERSON:Zyx»"),
        ("customer.name", "«PERSON:Qwxz Plmk»"),
        ("name", "«PERSON:Kovacs, Anya»"),
        ("name", "«PERSON:Bob»"),
        ("customer", "«PERSON:Åsa Lindqvist»"),
        ("고객명", "«PERSON:이상»"),
        ("이름", "«PERSON:김하늘»"),
        ("address.address2", "«ADDRESS:Suite 278»"),
        ("Shipping Address", "«ADDRESS:Kesk 53, Pärnu»"),
        ("address", "«EMAIL:mina@example.com»"),
        ("ip_address", "«IP:203.0.113.7»"),
        ("password", "«SECRET:letmein»"),
        ("비밀번호", "«SECRET:4821»"),
        ("x-api-key", "«SECRET:9f8a7b6c5d4e»"),
        ("Authorization", "Bearer «SECRET:abc123def456»"),
        ("notes", "call «PHONE:202-555-0143» today"),
    ],
)
def test_a_cell_is_what_its_header_says(cue, case):
    assert found(case, cue=cue) == case


@pytest.mark.parametrize(
    ("cue", "text"),
    [
        ("product_name", "Desk Lamp"),
        ("file name", "Report"),
        ("name", "Desk Lamp"),
        ("name", "get_weather"),
        ("customer.product.name", "Zyx"),
        ("customer_name", "Acme Inc."),
        ("account", "40100"),
        ("revenue_per_account", "12500000"),
        ("active_accounts", "12500000"),
        ("aws_account", "123456789012"),
        ("customer_id", "2025550143"),
        ("phone_model", "5550143"),
        ("token_count", "123456789012"),
        ("next_page_token", "Zq8Lm2Xv9Tb4Nc7H"),
        ("order_id", "4111111111111111"),
        ("address.city", "Charlotte"),
        ("Product Name", "Maria Biscuits"),
        ("mac_address", "00:1a:2b:3c:4d:5e"),
        ("password.type", "string"),
        ("password", "********"),
        ("password", "[SECRET-1]"),
        ("api_key", "${API_KEY}"),
        ("phone", "[PHONE-1]"),
        ("phone", "n/a"),
        ("phone", ""),
        ("email", "bounced"),
        ("first_name", "[PERSON-1]"),
        ("first_name", "N/A"),
        ("address", "-"),
    ],
)
def test_other_headers_and_empty_cells_stay(cue, text):
    assert DETECTOR.find(text, cue) == []


def test_a_name_field_is_left_when_guessing_is_off():
    assert DETECTOR.find("Maria", "first_name", guess=False) == []


def test_the_same_text_is_read_by_each_of_its_headers():
    spans = DETECTOR.find_many(["5550143"] * 3, ["sku", "phone", "account number"])
    assert {index: span.kind for index, [span] in spans.items()} == {1: "PHONE", 2: "ACCOUNT"}


def test_strange_words_under_name_are_people_only_among_people():
    people, things = ["Anya Kovacs", "Zyx", "田中太郎"], ["Desk Lamp", "Zyx", "田中太郎"]
    assert list(DETECTOR.find_many(people, ["name"] * 3)) == [0, 1, 2]
    assert DETECTOR.find_many(things, ["name"] * 3) == {}
