"""Whose certificates are trusted, for cameras and the broker alike."""

import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from t3a.base.errors import InputError
from t3a.sources.live.address import Address
from t3a.sources.live.feeds.source import Dropout

USUAL_PORTS = {"https": 443, "rtsps": 322}
WRONG_NAME = (62, 64)  # OpenSSL's codes for a certificate of another host, and of another IP address


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trust the certificates in `ca_file` alone, or else the system's."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"cannot load the ca_file {ca_file}: {error.strerror}. Expected a PEM file.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # since Python 3.13; it refuses most home-made certificates
    return context


class Verifier:
    """Checks a camera's certificate twice.

    FFmpeg checks the connection that it uses, but gives no cause, and before PyAV 16 it checks none for RTSPS. So a
    handshake of our own, which sends no password, comes first.
    """

    def __init__(self, address: Address, ca_file: Path | None) -> None:
        place = urlsplit(address.shown)
        self._host, self._port = place.hostname or "", place.port or USUAL_PORTS[address.scheme]
        self._context = client_context(ca_file)
        # PyAV's wheels would look for the system's certificates where the machine that built them kept its own.
        trusted = ca_file or ssl.get_default_verify_paths().cafile
        self.ffmpeg_options = {"tls_verify": "1"} | ({"ca_file": str(trusted)} if trusted else {})

    def shake_hands(self, timeout: float) -> None:
        """Raises Dropout for a certificate that is not trusted, and OSError for a camera that is away."""
        try:
            with socket.create_connection((self._host, self._port), timeout) as plain:
                self._context.wrap_socket(plain, server_hostname=self._host).close()
        except ssl.SSLCertVerificationError as error:
            fix = (
                "put the name that it bears in the url"
                if error.verify_code in WRONG_NAME
                else "set ca_file to it, or to its issuer's"
            )
            cause = error.verify_message.rstrip(".")
            raise Dropout(f"its certificate is not trusted ({cause}); {fix}, or set verify = false") from None
        except ssl.SSLError as error:
            raise Dropout(f"it does not speak TLS 1.2 or newer ({error.reason}); check the scheme and port") from None
