import io
import os
import pty
import random
import shutil
import subprocess
import tracemalloc

import pyrage
import pytest

from portal.core.errors import SetupError
from portal.operations import age, pipes

PASSPHRASE = "uma frase só nossa"
CONTENT = random.Random(1).randbytes(200_000)
KNOWN = age.Secrets(passphrase=lambda file: PASSPHRASE)


@pytest.fixture
def identity(tmp_path):
    key = pyrage.x25519.Identity.generate()
    (file := tmp_path / "identity").write_text(f"# public key: {key.to_public()}\n{key}\n")
    return file, str(key.to_public())


def encrypted(encryption, content=CONTENT):
    encryption.encrypt(io.BytesIO(content), output := io.BytesIO())
    return output.getvalue()


def opened(file, content, secrets):
    file.write_bytes(content)
    with pipes.seekable(age.decrypter(file, secrets))() as clear:
        return clear.read()


def age_program(*arguments, typed=""):
    """Runs `age` on a terminal of its own, the only place where it takes a passphrase."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    try:
        command = ["age", *arguments]
        options = {"stdin": terminal, "start_new_session": True, "timeout": 300}
        return subprocess.check_output(command, preexec_fn=lambda: os.open(os.ttyname(0), os.O_RDWR), **options)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_the_age_program_opens_our_files_and_we_open_its_own(tmp_path, identity):
    if not shutil.which("age"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("age is not installed")
    (key_file, public), file, clear = identity, tmp_path / "file.age", tmp_path / "clear"
    clear.write_bytes(CONTENT)

    file.write_bytes(encrypted(age.PublicKeys([str(pyrage.x25519.Identity.generate().to_public()), public])))
    assert age_program("-d", "-i", key_file, file) == CONTENT
    file.write_bytes(encrypted(age.Passphrase(PASSPHRASE)))
    assert age_program("-d", file, typed=f"{PASSPHRASE}\n") == CONTENT

    for options in ((), ("--armor",)):
        assert opened(file, age_program("-r", public, *options, clear), age.Secrets([key_file])) == CONTENT
    assert opened(file, age_program("-p", clear, typed=f"{PASSPHRASE}\n" * 2), KNOWN) == CONTENT


@pytest.mark.parametrize("kind", ["passphrase", "public key"])
def test_a_file_that_was_cut_short_or_altered_is_refused(tmp_path, identity, kind):
    key_file, public = identity
    content = encrypted(age.Passphrase(PASSPHRASE) if kind == "passphrase" else age.PublicKeys([public]))
    secrets, file = age.Secrets([key_file], KNOWN.passphrase), tmp_path / "file.age"
    mac = content.index(b"\n--- ") + 5
    body = mac + 44 + 16

    def changed(at):
        return content[:at] + (b"A" if content[at] != ord("A") else b"B") + content[at + 1 :]

    assert opened(file, content, secrets) == CONTENT
    cut = [content[:end] for end in (30, body - 4, body, body + 65536 + 16, -1)]
    for damaged in (*cut, changed(mac), changed(100_000), content + b"more"):
        with pytest.raises(SetupError, match="cut short or altered"):
            opened(file, damaged, secrets)


def test_a_secret_that_is_missing_or_wrong_is_named_and_never_quoted(tmp_path, identity):
    (key_file, public), file = identity, tmp_path / "file.age"
    stranger = pyrage.x25519.Identity.generate()
    (other := tmp_path / "other").write_text(str(stranger))
    (faulty := tmp_path / "faulty").write_text(public)
    by_key, by_passphrase = encrypted(age.PublicKeys([public])), encrypted(age.Passphrase(PASSPHRASE))
    for content, secrets, fault in (
        (by_passphrase, age.Secrets(), "--passphrase-file"),
        (by_passphrase, age.Secrets(passphrase=lambda file: "another"), "passphrase does not open"),
        (by_passphrase.replace(b" 4\n", b" 40\n", 1), KNOWN, "altered"),
        (by_key, KNOWN, "--identity"),
        (by_key, age.Secrets([other]), "not encrypted to any identity"),
        (by_key, age.Secrets([faulty]), "neither what `age-keygen` writes"),
    ):
        with pytest.raises(SetupError, match=fault):
            opened(file, content, secrets)
    with pytest.raises(SetupError, match="recipient 2 is not a public key") as refused:
        age.PublicKeys([public, str(stranger)])
    assert "SECRET" not in str(refused.value)

    key_file.write_bytes(encrypted(age.Passphrase(PASSPHRASE), key_file.read_bytes()))
    assert opened(file, by_key, age.Secrets([other, key_file], KNOWN.passphrase)) == CONTENT


def test_a_large_file_passes_through_little_memory_and_is_read_in_any_order(tmp_path):
    file, blocks = tmp_path / "file.age", 200
    tracemalloc.start()
    try:
        with pipes.output_of(lambda sink: sink.writelines([CONTENT] * blocks)) as clear, file.open("wb") as output:
            age.Passphrase(PASSPHRASE).encrypt(clear, output)
        with pipes.seekable(age.decrypter(file, KNOWN))() as clear:
            assert clear.seek(0, os.SEEK_END) == blocks * len(CONTENT)
            for block in (blocks - 1, 9, 2, 30):
                clear.seek(block * len(CONTENT) + 7)
                assert clear.read(len(CONTENT) - 7) == CONTENT[7:]
        assert tracemalloc.get_traced_memory()[1] < blocks * len(CONTENT) / 2
    finally:
        tracemalloc.stop()
