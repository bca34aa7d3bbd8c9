"""A daily report of overdue invoices, mailed through a connector. The customers are made up.

    exitgate connectors review --yes       # once, in this folder
    MAILBOX=$PWD/mail.txt python report.py

Each subscriber's copy is made in their own run, so it shows what they may see. If the scheduler
starts the job twice in a day, each of them still gets one mail.
"""

from datetime import date

from exitgate import Gate, User

OVERDUE = [
    {"invoice": "INV-1041", "customer": "Dana Whitfield", "phone": "202-555-0143", "due": 430.5},
    {"invoice": "INV-1077", "customer": "Ivo Marsh", "phone": "202-555-0188", "due": 80.0},
]
SUBSCRIBERS = {
    "kim@example.com": User("kim", can={"view_originals"}),
    "lee@example.com": User("lee"),
}

with Gate() as gate:
    for address, user in SUBSCRIBERS.items():
        id = f"overdue-{date.today()}-{user.name}"
        with gate.run(user, id) as run:
            rows = run.read(OVERDUE, source="billing")
            lines = ["{invoice}  {customer}  {phone}  {due:.2f}".format(**row) for row in rows]
            mail = {"to": address, "subject": "Overdue invoices", "body": "\n".join(lines)}
            run.call("mail.send_email", mail, operation_id=id)
