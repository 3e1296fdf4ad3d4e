"""Who may see the page: whoever has the link that `gangsat ui` printed."""

import hashlib
import secrets

from fastapi import Request, Response

MISSING = "Open the link that `gangsat ui` printed, with its token. Other links then work too."


class Tokens:
    def __init__(self, token: str = "") -> None:
        self.token = token or secrets.token_urlsafe(24)
        # A browser shares its cookies among all ports, so each process has a name of its own.
        self.cookie = f"gangsat-{hashlib.sha256(self.token.encode()).hexdigest()[:8]}"
        self._once = ""

    def for_one_use(self) -> str:
        """For a browser's command line, which every user of the machine can read."""
        self._once = secrets.token_urlsafe(24)
        return self._once

    def admit(self, request: Request) -> bool:
        given = request.query_params.get("token", "")
        if _same(given, self._once):
            self._once = ""
            return True
        return _same(given, self.token) or _same(request.cookies.get(self.cookie, ""), self.token)

    def remember(self, response: Response) -> None:
        """Lax, so that a link on another site opens the page."""
        response.set_cookie(self.cookie, self.token, httponly=True, samesite="lax")


def _same(given: str, token: str) -> bool:
    return bool(token) and secrets.compare_digest(given.encode(errors="replace"), token.encode())
