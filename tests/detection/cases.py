"""Hits and near misses in running text. Every person and value is invented."""

# Put together here, so that secret scanners do not take this file for a leak.
RANDOM = "Zq8Lm2Xv9Tb4Nc7Hd1Kf5Rg3Wj6Ys0PaUe2B"
AWS = "AKIA" + "Q7ZL2MXV9TB4NC7H"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0NSJ9." + RANDOM
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----"

FORMATS = [
    "<p>«EMAIL:bob&#64;corp.example» or «EMAIL:bob&#x40;corp.example»</p>",
    "Write to «EMAIL:jonas.berg+news@mail.example.co.uk».",
    "<«EMAIL:o'neil@example.com»>, '«EMAIL:åsa@exämple.se»'",
    'To «EMAIL:"dana w"@example.com», <«EMAIL:"the old mill by the river"@example.com»>',
    r'{"to": "«EMAIL:\"w, dana\"@example.com»"} «EMAIL:“dana w”@example.com»',
    r'«EMAIL:"dana \"d\" w"@example.com» or «EMAIL:"d"@example.com»',
    "to=«EMAIL:mina%40example.com»&x=1 or «EMAIL:mina [at] example [dot] com»",
    "메일은«EMAIL:mina@example.com»입니다, «EMAIL:홍길동@example.kr»",
    "«PHONE:202-555-0143» «PHONE:202-555-0188»,«PHONE:(202) 555-0143 ext. 12»",
    "«PHONE:202.555.0143», «PHONE:1-800-555-0199», «PHONE:+12025550143», «PHONE:202 555 0143»",
    "«PHONE:+44 (0)20 7946 0958» or «PHONE:+1 202 555 0143» 24 hours a day",
    "(«PHONE:+33 6 12 34 56 78») and «PHONE:0044 20 7946 0958» and «PHONE:(+49) 30 901820»",
    "전화«PHONE:010-2345-6789»로, «PHONE:01023456789», «PHONE:02)733-1900», 고객센터 "
    "«PHONE:1588-1234»",
    "Call me at «PHONE:555 0143». Phone: «PHONE:2025550143»",
    "«PHONE:416 60 039» (mobile)",
    "scan_«PHONE:202-555-0143».pdf",
    "«CARD:4111 1111 1111 1111» 123, «CARD:378282246310005», «CARD:5555-5555-5555-4444»",
    "My card number is «CARD:4111111111111112».",
    "«IBAN:GB29 NWBK 6016 1331 9268 19» and «IBAN:de89370400440532013000»",
    "pay into «ACCOUNT:NWBK60161331926819» today",
    "Account number: «ACCOUNT:87352916», «ACCOUNT:국민은행 624502-04-118733»",
    "«NATIONAL_ID:536-22-8145», SSN «NATIONAL_ID:536228145», «NATIONAL_ID:900101-1234567»",
    "Passport no. «NATIONAL_ID:X4821937»; driver's license «NATIONAL_ID:D123-4567-8901»",
    "여권번호 «NATIONAL_ID:M48817203» 소지",
    "from «IP:203.0.113.7»:443 and [«IP:2001:db8::8a2e:370:7334»]:80",
    "She was born on «DATE_OF_BIRTH:March 3, 1984» and joined on 2020-01-02.",
    "DOB: «DATE_OF_BIRTH:03/04/1984», 생년월일: «DATE_OF_BIRTH:1984년 3월 4일»",
    '"note": "first line\\n«PHONE:202-555-0143»\\n«EMAIL:a.b@example.com»"',
]
TABLES = [
    "Rows:\nlast name,phone,ssn,sku\n"
    "«PERSON:Zyx»,«PHONE:2025550143»,«NATIONAL_ID:536228145»,5550143\n"
    '"«PERSON:Price»",«PHONE:2025550188»,,5550188\nThat is all, 5550143',
    "Rows:\n| Item | Account Number | DOB |\n|---|---|---|\n"
    "| Desk Lamp | «ACCOUNT:87352916» | «DATE_OF_BIRTH:1984-03-04» |\n",
    "Exported 2 rows, all new, no errors\nid,phone,ssn\n"
    "1,«PHONE:2025550143»,«NATIONAL_ID:536228145»\n2,«PHONE:2025550188»,\n",
    "$ crm list\nID   HOME TOWN   PHONE        SSN         SKU\n"
    "1    Old Mill    «PHONE:2025550143»   «NATIONAL_ID:536228145»   5550143\n"
    "2                «PHONE:555 0188»                 5550188\n"
    "3    Fort        <none>       «NATIONAL_ID:536228146»   5550189\n\n"
    "4    rows        12345678\n",
    ">>> frame\n   id       phone   account\n"
    "0   1  «PHONE:2025550143»  «ACCOUNT:87352916»\n"
    "1   2  «PHONE:2025550188»  «ACCOUNT:87352917»\n",
    "Rows:\nid acct_no sku\n-- ------- ---\n1 «ACCOUNT:87352916» 5550143\n2 «ACCOUNT:87352917» 5\n",
    "Rows:\nphone\n«PHONE:2025550143»\nNULL\n«PHONE:2025550188»\nThat is all, 5550143\n",
    "sqlite> select 1;\nid|ssn\n1|«NATIONAL_ID:536228145»\n2|«NATIONAL_ID:536228146»\n",
    "Rows:\n┌────┬────────────┐\n│ id │ phone      │\n├────┼────────────┤\n"
    "│  1 │ «PHONE:2025550143» │\n│  2 │ «PHONE:2025550188» │\n└────┴────────────┘\n",
    "Totals:\nACCOUNT      BALANCE\nsavings      12345678\nchecking     87654321\n",
    "Form:\n| First Name | «PERSON:Kayla» |\n| Date of Birth | «DATE_OF_BIRTH:1979-11-02» |\n",
]
UNUSUAL_CHARACTERS = [
    "«PHONE:２０２－５５５－０１４３»です",
    "«PHONE:202\u2011555\u20130143» and «CARD:4111\xa01111\u202f1111\u20091111»",
    "\u200b«EMAIL:mi\u200bna@exam\u00adple.com»\u200b then «PHONE:202-5\u200d55-0143»",
    "😀«PHONE:٢٠٢-٥٥٥-٠١٤٣»😀",
    "\ud800 «EMAIL:mina@example.com»\0«PHONE:202-555-0143» \udfff 김",
    "Ask «PERSON:Jose\u0301 Marti\u0301» or «PERSON:Rene\u0301e Dupre\u0301».",
    "«PERSON:\u1100\u1175\u11b7\u1106\u1175\u11ab\u110c\u116e\u11ab» 고객님",
    "телефон«PHONE:202-555-0143»电话«EMAIL:a@example.com»。",
]
SECRETS = [
    f"key «SECRET:sk-proj-{RANDOM}», «SECRET:ghp_{RANDOM}» and «SECRET:{AWS}».",
    f"«SECRET:{JWT}». Then",
    f"Here:\n«SECRET:{PEM}»\nthanks",
    f"Authorization: Bearer «SECRET:{RANDOM}»",
    "Authorization: Basic «SECRET:bWluYTpmZXJuLW90dGVy»",
    f"Cookie: «SECRET:theme=dark; sid={RANDOM}»\nAccept: */*",
    "postgres://app:«SECRET:fern-otter-91»@db.example.com/shop",
    '{"cmd": "DB_PASSWORD=«SECRET:fern-otter-91»"}',
    '{"password": "«SECRET:correct horse battery»", "port": 80}',
    "password: «SECRET:fern-otter-91»\nport: 80",
    "Server=db;Password=«SECRET:fernotter»;Timeout=5",
    f"GET /v1?api_key=«SECRET:{RANDOM}»&page=2",
    f"export AWS_SECRET_ACCESS_KEY=«SECRET:{RANDOM}/+aB»",
    "Your temporary password for the portal is «SECRET:Ocean#Wave25». Keep it safe.",
    f"git clone https://«SECRET:{RANDOM}»@example.com/shop",
    "curl -u admin:«SECRET:hunter22» localhost; PGPASSWORD=«SECRET:fernotter» psql",
    "password: «SECRET:Tom&Jerry'sü1»",
    r"""{"password": "«SECRET:fern\"otter»", "body": "{\"secret\": \"«SECRET:f3rn0tter»\"}"}""",
    "my password is «SECRET:hunter2»",
    "mysql --password=«SECRET:fern0tter» shop",
    "<password>«SECRET:fern0tter»</password>",
    "비밀번호는 «SECRET:fern!2345»입니다",
]
PEOPLE = [
    "We met «PERSON:Maria kovacs» there, and my name is «PERSON:zorvanika».",
    "Hej «PERSON:Åsa Lindqvist», say hello to «PERSON:Ludwig van der Berg».",
    "Dr. «PERSON:Okonkwo-Reyes» saw «PERSON:Mary J. O'Neil»'s son.",
    "Please email «PERSON:Mark Brown» and «PERSON:Priya».",
    "Contact «PERSON:Maria Kovacs» Monday",
    "can you ask «PERSON:naomi kowalski» about it",
    "hi «PERSON:anke», «PERSON:obama» wrote that my name is «PERSON:borna jerković»",
    "Full name: «PERSON:Hope Street»\nCity: Paris",
    "«PERSON:Jane Doe» Software Engineer met «PERSON:Kim Min-jun» and Mr. «PERSON:Table».",
    "Passenger «PERSON:JOHN SMITH» boarded.",
    '{"name": "«PERSON:Anya Kovacs»", "items": [{"name": "Desk Lamp"}]}',
    "«PERSON:김민준» 고객님과 «PERSON:박서연»이 방문했고, 담당자: «PERSON:이하늘»",
    "She lives at «ADDRESS:221B Baker Street, London NW1 6XE» with a cat.",
    "«ADDRESS:841 Hillcrest Drive, Suite 278\nSan Jose, CA 95132»\nThanks",
    "«PERSON:John Smith»\n«ADDRESS:12 Oak St»\n«PERSON:Mary Jones»\n«ADDRESS:14 Elm St»",
    "Send it to «ADDRESS:Hauptstraße 5, 10115 Berlin» or «ADDRESS:12 rue de Rivoli». Then wait.",
    "Der Kunde «PERSON:Müller» und «PERSON:Anna Schmidt» kaufen Brot mit Frau «PERSON:Koch».",
    "Ich habe mit «PERSON:Dennis» und «PERSON:Leung» über die Rechnung gesprochen.",
    "ask MR «PERSON:Brown» now, or mr «PERSON:J. Brown», or mr «PERSON:J Green»",
    "Ich habe «PERSON:Scholz» und den «PERSON:Peter» im Garten bei Herrn «PERSON:Fisch» gesehen.",
    "«ADDRESS:P.O. Box 242» is closed",
    "배송지는 «ADDRESS:서울특별시 강남구 테헤란로 152, 101동 1203호»입니다.",
]
CLEAN = [
    "Set it in Calibri Light or Franklin Gothic Book; my name is missing.",
    "Order 2025550143 of 4,111,111.11 shipped on 2024-05-13 04:28:00 for $1,202,555.01.",
    "id 550e8400-e29b-41d4-a716-446655440000, at 1715574480000, ORD-202-555-0143",
    "t=1712182440529, 3D0FA1A7-AD64-6A2D-92CF-462E82537911, 69 25 4763 7118 6386 9903 933 12",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:" + "ab12" * 16,
    '{"order_id": "4111111111111111", "isbn": "978-0-306-40615-7"}',
    "version 1.2.3.4 on 127.0.0.1 and 0.0.0.0, Chrome/120.0.0.0, at 12:30:45, 00:1a:2b:3c:4d:5e",
    "logo@2x.png, react@18.2.0, git@github.com:acme/shop.git, @mention, std::vector, a[100::2]",
    "Revenue | 120 340 5600 | 2019-2020 | +12.5% | +1,234,567 | 3.14159265358979",
    "The account balance is 1234567 and the call lasted 1200000 ms.",
    "password = get_password()\npassword: str\nconnect(password=password)\ntoken = self.token",
    'password: "${DB_PASSWORD}", api_key="<your-key>", secret: {{ vault.secret }}, pwd=********',
    'api_key = os.environ["OPENAI_API_KEY"]; key = "sk-xxxxxxxxxxxxxxxxxxxxxxxx"',
    "postgres://user:password@localhost/db, Bearer YOUR_TOKEN, the bearer instruments",
    'The password is required. Your password was changed. {"password": "Enter your password"}',
    f'{{"max_tokens": 4096, "next_page_token": "{RANDOM}", "signature": "{RANDOM}=="}}',
    "pip install sk-learn-extra-long-package-name",
    "We flew from San Francisco to Paris in May with Delta Air Lines. Will you mark the date?",
    "Morgan Stanley Capital Group bought a Ford Focus, an Apple Watch and a Bluetooth Speaker.",
    "Jenkins deploys Kafka and Redis to Google Cloud. Thomas Jefferson University agreed.",
    "B",
    "Sehr geehrte Damen und Herren, vielen Dank für die Frage. Bitte prüfen Sie den Betrag.",
    "Im Sommer fährt der alte Bauer ins Dorf. Ein Mann kauft auf dem Markt Fisch, Brot und Wein.",
    'a = "x" if b.endswith("@example.com") else "y" + "@example.com"; {"c":"@example.com"}',
    "_PrivateKey = backend.X25519PrivateKey\nfirst_name: Mapped[str]\nnets = 10.0.0.0/8, Danish",
    "PWD=/home/app, LibreOffice/7.4.7.2, a 500 GB Hard Drive, 2 Test Run; Wells Fargo, Madison, WI",
    '{"city": "Florence", "brand": "Calvin Klein"}',
    "It is a 5 minute drive, and 3 more ways to go. See Chapter 12, Windows 11 and Table 4.",
    "정보를 이용해 주문한 상품은 서울에서 배송으로 3일이 걸립니다. 이상은 없습니다.",
    "password: [SECRET-1], phone: [PHONE-1.2] or [PHONE-C1], Dear [PERSON-1], card "
    "[CARD-123456789]",
]
ALL = FORMATS + TABLES + UNUSUAL_CHARACTERS + SECRETS + PEOPLE + CLEAN
