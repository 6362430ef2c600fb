"""Logins, TLS, and what the user is told when something is set up wrongly."""

import socket
import subprocess
import threading
from contextlib import contextmanager, nullcontext, suppress

import polars as pl
import pytest

from reedbed._core.errors import InputError
from reedbed.gateway import Broker, replay, watch
from reedbed.gateway._mqtt.topics import Topics
from tests.gateway.rig import HOST, Mosquitto, Peer, gateway_thread, self_signed, site, wait_until

READINGS = pl.DataFrame(site(1))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--broker", "http://127.0.0.1"], "mqtt://HOST"),
        (["--broker", "mqtt://127.0.0.1:port"], "mqtt://HOST"),
        (["--broker", "mqtt://me:s3cret@127.0.0.1"], "holds a password"),
        (["--ca-file", "ca.pem"], "no TLS"),
        (["--username", "me", "--password-file", "absent"], "password cannot be read"),
        (["--password-file", "absent"], "Pass --username."),
        (["--topic", "site/#/x"], "not a topic filter"),
        (["--topic", "site/{room}"], "not a topic filter"),
        (["--topic", "$share/all/site/#"], "shared subscription"),
        (["--topic", "reedbed/credible/#"], "own output"),
        (["--prefix", "out/#"], "--prefix"),
        (["--name", "+"], "--name"),
        (["--timezone", "Mars/Olympus"], "not a time zone"),
        (["--client-id", ""], "--client-id"),
        (["--publish-to", "mqtt://me:s3cret@127.0.0.1"], "REEDBED_MQTT_PUBLISH_PASSWORD"),
        (["--publish-ca-file", "ca.pem"], "--publish-to"),
        (["--tick", "-1"], "--tick"),
        (["--metrics", "many"], "--metrics"),
        (["--model", "absent.npz"], "absent.npz"),
    ],
)
def test_bad_options_get_one_line(reedbed, tmp_path, options, said):
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        url = f"mqtt://{HOST}:{unused.getsockname()[1]}"
        usual = ["--broker", url, "--topic", "site/#", "--state", tmp_path]
        error = reedbed("sensors", "watch", *usual, *options, status=2).stderr
    assert said in error
    assert "s3cret" not in error
    assert error.count("\n") == 1


def test_a_filter_inside_another_is_not_subscribed_to():
    patterns = ["a/+/c", "a/{area}/#", "a/b", "a", "+/x", "$SYS/x", "b/#", "b/#"]
    assert Topics(patterns, "out", None).filters == ["a/+/#", "a", "+/x", "$SYS/x", "b/#"]


@contextmanager
def answering(answer: bytes):
    """A server that gives each of a few callers this answer and hangs up."""

    def serve():
        with suppress(OSError):
            for _ in range(10):
                with server.accept()[0] as caller:
                    caller.recv(4096)
                    caller.sendall(answer)

    with socket.create_server((HOST, 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"mqtt://{HOST}:{server.getsockname()[1]}"


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_server_that_speaks_neither_version_gets_a_clear_message(tmp_path, answer):
    with answering(answer) as url, pytest.raises(InputError, match="MQTT 5"):
        watch(url, "site/#", state=tmp_path)


@pytest.mark.needs("mosquitto")
def test_the_gateway_waits_for_its_broker_but_replay_does_not(tmp_path):
    broker = Mosquitto(tmp_path)
    with pytest.raises(InputError, match="cannot be reached"):
        replay(READINGS, broker=broker.url)
    with gateway_thread(broker.url, tmp_path / "state") as statuses:
        assert "cannot be reached" in statuses[0].trouble
        with broker, Peer(broker) as peer:
            assert wait_until(peer.statuses) == [b"online"]


@pytest.mark.needs("mosquitto", "mosquitto_passwd")
def test_passwords_come_from_the_environment_or_a_file(reedbed, tmp_path, monkeypatch):
    passwords, secret = tmp_path / "passwords", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "me", "right one"], check=True)
    secret.write_text("right one\n")
    with Mosquitto(tmp_path, [f"password_file {passwords}"]) as broker:
        monkeypatch.setenv("REEDBED_MQTT_PASSWORD", "right one")
        assert replay(READINGS, broker=broker.url.replace("//", "//me@")).readings == 4
        monkeypatch.setenv("REEDBED_MQTT_PASSWORD", "wrong one")
        login = Broker(broker.url, username="me", password_file=secret)
        assert replay(READINGS, broker=login).readings == 4
        options = ["--broker", broker.url, "--username", "me", "--topic", "#", "--state", tmp_path]
        error = reedbed("sensors", "watch", *options, status=2).stderr
    assert "not authorized" in error
    assert "wrong one" not in error


@pytest.mark.needs("mosquitto")
def test_a_verdict_that_the_broker_refuses_is_not_acknowledged(tmp_path):
    rules, state = tmp_path / "rules", tmp_path / "state"
    rules.write_text("topic site/#\ntopic read reedbed/#\ntopic write reedbed/status\n")
    broker = Mosquitto(tmp_path, ["allow_anonymous true", f"acl_file {rules}"])
    with broker, Peer(broker) as peer:

        def send_once_online(_):
            if peer.statuses() and not peer.sent:
                peer.send("site/flow", "7")

        with pytest.raises(InputError, match=r'refused a message on "reedbed/credible/site/flow"'):
            watch(broker.url, "site/#", state=state, on_status=send_once_online)
    rules.write_text("topic #\n")
    with broker, Peer(broker) as peer, gateway_thread(broker.url, state):
        assert peer.verdicts(1)[0]["value"] == 7


@contextmanager
def secure_broker(folder, address, client):
    server = self_signed(folder / "server.pem", address)
    settings = [f"certfile {server}", f"keyfile {server}", f"cafile {client}"]
    with Mosquitto(
        folder, [*settings, "require_certificate true", "allow_anonymous true"]
    ) as broker:
        yield broker.url.replace("mqtt:", "mqtts:"), server


@pytest.mark.needs("mosquitto", "openssl")
def test_tls_is_verified_both_ways(tmp_path):
    client = self_signed(tmp_path / "client.pem", HOST)
    with secure_broker(tmp_path, HOST, client) as (url, server):
        trusting = Broker(url, ca_file=server, cert_file=client)
        with gateway_thread(trusting, tmp_path / "state", "replay/#") as statuses:
            wait_until(lambda: statuses[-1].online)
            replay(pl.DataFrame(site(200)), broker=trusting, rate=0)
            wait_until(lambda: statuses[-1].counts.readings == 800)
        with pytest.raises(InputError, match="not trusted"):
            replay(READINGS, broker=Broker(url, cert_file=client))
        with pytest.raises(InputError, match="client certificate"):
            replay(READINGS, broker=Broker(url, ca_file=server))
    with (
        secure_broker(tmp_path, "127.0.0.2", client) as (url, server),
        pytest.raises(InputError, match="mismatch"),
    ):
        replay(READINGS, broker=Broker(url, ca_file=server, cert_file=client))


@pytest.mark.needs("mosquitto", "openssl")
@pytest.mark.parametrize("cure", ["", "-addext keyUsage=critical,keyCertSign"])
def test_an_authority_that_python_refuses_is_named_with_its_cure(tmp_path, cure):
    """The recipe is that of mosquitto-tls(7), with a name for the server."""
    key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    (tmp_path / "names").write_text(f"subjectAltName=IP:{HOST}")
    for line in (
        f"req -new -x509 {key} {cure} -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=server -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -extfile names -out server.crt",
    ):
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, check=True, capture_output=True)

    files = [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"]
    with Mosquitto(tmp_path, [*files, "allow_anonymous true"]) as broker:
        trusting = Broker(broker.url.replace("mqtt:", "mqtts:"), ca_file=tmp_path / "ca.crt")
        refused = pytest.raises(InputError, match=r"RFC 5280.*key usage.*keyUsage=critical")
        with nullcontext() if cure else refused:
            assert replay(READINGS, broker=trusting).readings == 4
