import smtplib
from email.message import EmailMessage

import requests

from demo.mailbox import Mailbox
from demo.shop import Shop


def test_the_mailbox_shows_a_mail_without_running_it():
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = (
        "a@example.com",
        "b@example.com",
        "<script>1</script>",
    )
    message.set_content("<script>2</script>")
    message.add_alternative("<script>3</script>", subtype="html")
    with Mailbox() as mailbox:
        with smtplib.SMTP("127.0.0.1", mailbox.smtp_port, local_hostname="localhost") as smtp:
            smtp.send_message(message)
        index, page, body = (requests.get(mailbox.url + path) for path in ("/", "/0", "/0/html"))
        assert requests.get(f"{mailbox.url}/1").status_code == 404
    assert "&lt;script&gt;1" in index.text
    assert "&lt;script&gt;2" in page.text
    assert "<script>" not in index.text + page.text
    assert body.headers["Content-Security-Policy"].startswith("sandbox")
    assert "allow-scripts" not in body.headers["Content-Security-Policy"]


def test_the_shops_switch_moves_lastmod_and_leaves_the_etags():
    with Shop(size=10) as shop:

        def sitemap():
            return requests.get(f"{shop.url}/sitemap.xml").text

        etag = requests.get(f"{shop.url}/product/P00001").headers["ETag"]
        assert sitemap() == sitemap()
        assert "is broken" in requests.post(f"{shop.url}/lastmod/break").text
        assert sitemap() != sitemap()
        assert requests.get(f"{shop.url}/product/P00001", headers={"If-None-Match": etag}).status_code == 304
