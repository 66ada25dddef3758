"""Encrypts and decrypts streams in the age format, for public keys or a passphrase."""

import base64
import binascii
import contextlib
import functools
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import pyrage

from portal.core.errors import SetupError
from portal.operations import age_header, pipes

MIN_PASSPHRASE_LENGTH = 12
ARMOR = b"-----BEGIN AGE ENCRYPTED FILE-----"


class Encryption(Protocol):
    def encrypt(self, clear: IO[bytes], output: IO[bytes]) -> None:
        """Give it a pipe to write to: pyrage does not report a failure of its last write."""


class PublicKeys:
    def __init__(self, keys: Iterable[str]) -> None:
        self._recipients = [_recipient(number, key.strip()) for number, key in enumerate(keys, 1)]

    def __str__(self) -> str:
        return "a public key" if len(self._recipients) == 1 else f"{len(self._recipients)} public keys"

    def encrypt(self, clear: IO[bytes], output: IO[bytes]) -> None:
        pyrage.encrypt_io(clear, output, self._recipients)


def _recipient(number: int, key: str) -> Any:
    try:
        return (pyrage.ssh if key.startswith("ssh-") else pyrage.x25519).Recipient.from_str(key)
    except pyrage.RecipientError:  # The key is not quoted, since it may be the secret one.
        raise SetupError(
            f"The backup's recipient {number} is not a public key. One looks like age1…, ssh-ed25519 … or ssh-rsa …."
        ) from None


class Passphrase:
    def __init__(self, passphrase: str) -> None:
        if len(passphrase) < MIN_PASSPHRASE_LENGTH:
            raise SetupError(f"The passphrase must have at least {MIN_PASSPHRASE_LENGTH} characters.")
        self._exchange = age_header.Exchange(passphrase)

    def __str__(self) -> str:
        return "a passphrase"

    def encrypt(self, clear: IO[bytes], output: IO[bytes]) -> None:
        with pipes.output_of(lambda sink: pyrage.encrypt_io(clear, sink, [self._exchange.recipient])) as encrypted:
            output.write(self._exchange.to_passphrase(age_header.read(encrypted)))
            shutil.copyfileobj(encrypted, output)


@dataclass(frozen=True, repr=False)
class Secrets:
    """What may open a file."""

    identity_files: Sequence[Path] = ()
    passphrase: Callable[[Path], str | None] = lambda file: None
    """Called only for a file that needs one."""


def is_encrypted(file: Path) -> bool:
    with file.open("rb") as source:
        return source.read(len(ARMOR)).startswith((age_header.VERSION, ARMOR))


def decrypter(file: Path, secrets: Secrets) -> pipes.Writer:
    """Asks for what opens the file, once, and returns how to write its content."""
    with _explaining(file):
        with _binary(file) as source:
            header = age_header.read(source)
        if age_header.needs_passphrase(header):
            if (passphrase := secrets.passphrase(file)) is None:
                raise SetupError(
                    f"{file} is encrypted to a passphrase. "
                    "Give it with --passphrase-file or JORNADAS_BACKUP_PASSPHRASE, or run this in a terminal."
                )
            exchange = age_header.Exchange(passphrase)
            header, identities = exchange.from_passphrase(header), [exchange.identity]
        elif not (identities := [each for path in secrets.identity_files for each in _identities(path, secrets)]):
            raise SetupError(f"{file} is encrypted to a public key. Give the file of its secret key with --identity.")
    return functools.partial(_decrypt, file, header, identities)


def _decrypt(file: Path, header: bytes, identities: list[Any], output: IO[bytes]) -> None:
    def with_that_header(sink: IO[bytes]) -> None:
        with _binary(file) as source:
            age_header.read(source)
            sink.write(header)
            shutil.copyfileobj(source, sink)

    with _explaining(file), pipes.output_of(with_that_header) as encrypted:
        try:
            pyrage.decrypt_io(encrypted, output, identities)
        except pyrage.DecryptError as error:
            if "No matching keys" in str(error):
                raise SetupError(f"{file} was not encrypted to any identity that was given.") from None
            raise age_header.DamagedError from None
        except OSError:
            raise age_header.DamagedError from None


@contextlib.contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except (age_header.DamagedError, binascii.Error):
        raise SetupError(f"{file} is damaged: it was cut short or altered.") from None
    except age_header.WrongPassphraseError:
        raise SetupError(f"The passphrase does not open {file}.") from None


@contextlib.contextmanager
def _binary(file: Path) -> Iterator[IO[bytes]]:
    """Opens the file, and undoes `age --armor`."""

    def decode(sink: IO[bytes]) -> None:
        sink.writelines(base64.b64decode(line) for line in source if not line.startswith(b"-----"))

    with file.open("rb") as source, contextlib.ExitStack() as decoding:
        yield decoding.enter_context(pipes.output_of(decode)) if source.peek().startswith(ARMOR) else source


def _identities(file: Path, secrets: Secrets) -> list[Any]:
    """The keys in what `age-keygen` wrote, which may itself be encrypted to a passphrase, or an SSH key."""
    content = io.BytesIO()
    if is_encrypted(file):
        decrypter(file, Secrets(passphrase=secrets.passphrase))(content)
    else:
        with file.open("rb") as source:
            content.write(source.read(age_header.MOST_BYTES))
    with contextlib.suppress(pyrage.IdentityError, UnicodeDecodeError):
        if (text := content.getvalue().decode()).startswith("-----BEGIN"):
            return [pyrage.ssh.Identity.from_buffer(text.encode())]
        if keys := [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]:
            return [pyrage.x25519.Identity.from_str(key) for key in keys]
    raise SetupError(f"{file} is neither what `age-keygen` writes nor an SSH key without a passphrase.")
