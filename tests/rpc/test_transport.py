import pytest

import resight
from resight.rpc.transport import Transport
from tests.serving import new_token, server_of


def test_a_server_with_tls_answers_only_those_who_trust_it(certificate, tmp_path):
    authority, token = certificate / "ca.pem", new_token(tmp_path)

    def cameras(**options):
        with resight.Client(address, token=token, **options) as client:
            return client.cameras()

    with server_of(tmp_path, Transport(str(authority), str(certificate / "key.pem"))) as address:
        assert cameras(tls_ca=authority) == cameras(tls_ca=authority, tls_name="resight") == []
        for options in {}, {"tls_name": "resight"}, {"tls_ca": authority, "tls_name": "other"}:
            with pytest.raises(resight.OutageError, match="RESIGHT_TLS_CA"):
                cameras(**options)
    with pytest.raises(resight.OutageError, match="resight serve"):
        cameras(tls_ca=authority)


@pytest.mark.parametrize(
    ("host", "leaves"),
    [
        *((host, False) for host in ("127.0.0.1", "127.8.0.1", "localhost", "[::1]")),
        *((host, True) for host in ("0.0.0.0", "[::]", "192.0.2.7", "127.0.0.1.example")),
    ],
)
def test_plain_text_leaves_the_machine_only_if_allowed(host, leaves, monkeypatch):
    address, default = f"{host}:50051", Transport()
    assert default.encrypts_to(address) == leaves
    if leaves:
        with pytest.raises(resight.InputError, match="--allow-plaintext"):
            default.check_listening(address)
    monkeypatch.setenv("RESIGHT_ALLOW_PLAINTEXT", "1")
    (Transport.from_environment() if leaves else default).check_listening(address)
    assert not Transport.from_environment().encrypts_to(address)


def test_unusable_files_are_named(certificate):
    chain, key = str(certificate / "ca.pem"), str(certificate / "key.pem")
    for transport, complaint in [
        (Transport(chain), "both"),
        (Transport(key, chain), "a certificate and its unencrypted key"),
        (Transport(chain, "missing.pem"), "missing.pem .* No such file"),
        (Transport(chain, key, tls_ca=key), "must hold certificates"),
    ]:
        with pytest.raises(resight.InputError, match=complaint):
            transport.check_listening("127.0.0.1:0")
