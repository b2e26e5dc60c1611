"""An SMTP server on loopback for the tests of the `email` sink. It adds each mail to `mails.jsonl`.

Its arguments are a port, one of `plain`, `starttls` and `smtps`, and the password of the user `ann`.
"""

import asyncio
import email
import email.policy
import importlib
import json
import ssl
import sys
from pathlib import Path
from typing import Any

# Debian's package is not among those that the type checker sees.
smtp: Any = importlib.import_module("aiosmtpd.smtp")


class Handler:
    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: Any, _session: Any, envelope: Any) -> str:
        message: Any = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail = {
            "recipients": envelope.rcpt_tos,
            "from": str(message["from"]),
            "subject": str(message["subject"]),
            "type": message.get_content_type(),
            "body": message.get_content().replace("\r\n", "\n"),
        }
        keep(mail)
        return "250 OK"


def keep(mail: dict[str, Any]) -> None:
    with Path("mails.jsonl").open("a") as file:
        print(json.dumps(mail), file=file)


async def serve(port: int, mode: str, password: str) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")

    def check_login(_server: Any, _session: Any, _envelope: Any, _way: str, login: Any) -> Any:
        return smtp.AuthResult(success=(login.login, login.password) == (b"ann", password.encode()), handled=False)

    def connection() -> Any:
        return smtp.SMTP(
            Handler(),
            hostname="test",
            tls_context=tls if mode == "starttls" else None,
            require_starttls=mode == "starttls",
            authenticator=check_login,
            auth_required=mode != "plain",
            auth_require_tls=mode == "starttls",
            # So each way to log in is tried in one mode.
            auth_exclude_mechanism=["PLAIN"] if mode == "smtps" else [],
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(connection, "127.0.0.1", port, ssl=tls if mode == "smtps" else None)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), sys.argv[2], sys.argv[3]))
