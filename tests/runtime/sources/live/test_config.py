import random
import traceback
from urllib.parse import unquote, urlsplit

import pytest

from t3a.base.errors import InputError
from t3a.model import Model
from t3a.sources.live.address import Address
from t3a.sources.live.config import read_config

TOP = "model = 'model'\nout = 'results'\n"
GATE = TOP + "[cameras.gate]\nurl = 'rtsp://viewer:hunter2@127.0.0.1/gate'\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "watch.toml").write_bytes(text.encode())
        return read_config(tmp_path / "watch.toml")

    return write_and_read


def test_paths_are_beside_the_file_and_variables_are_filled_in(read, model, tmp_path, monkeypatch):
    monkeypatch.setenv("RATE", "2.5")
    monkeypatch.setenv("SITE", "north")
    config = read(
        "\ufeffmax_size = '1.5 gb'\r\nmax_age = '30 Days'\r\n"
        + TOP
        + "[cameras.gate]\r\nfile = '${SITE}/$${KEPT}.mp4'\r\nfps = '${RATE}'\r\n"
        "adjuster = 'T3A'\nmotion = true\n[cameras.desk]\nwebcam = '0'\nmotion = false\n[events]\nlabels = 'Deer'\n"
        "[metrics]\n[mqtt]\nhost = 'broker.lan'\ntls = true\n"
    )
    gate, desk = config.cameras.values()
    assert (config.model, config.out, config.max_size) == (tmp_path / "model", tmp_path / "results", 1_500_000_000)
    assert (gate.file, gate.fps, gate.adjuster, gate.motion) == (tmp_path / "north/${KEPT}.mp4", 2.5, "t3a", 0.005)
    assert (desk.kind, desk.webcam, desk.motion) == ("webcam", 0, 0)
    assert (config.metrics.host, config.mqtt.address) == ("127.0.0.1", ("broker.lan", 8883))
    assert (config.wanted("gate", Model.open(model)).labels, config.max_age) == ({"deer"}, 30 * 86400)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GATE + "fsp = 2", "cameras.gate: there is no key 'fsp'. Did you mean 'fps'?"),
        (GATE.replace("cameras", "camera"), "Did you mean 'cameras'?"),
        (GATE.replace("url", "URL"), "Did you mean 'url'?"),
        (GATE + "fps = 0", "cameras.gate.fps is 0: it should be greater than 0"),
        (GATE + "fps = nan", "cameras.gate.fps is nan"),
        (GATE + "min_confidence = 80", "less than or equal to 1"),
        (GATE + "adjuster = 'gaurded'", "Did you mean 'guarded'?"),
        (GATE + "crop = '8%'", "such as 'bottom=8%'"),
        (GATE + "folder = 'uploads'", "exactly one of the keys"),
        (GATE + "loop = false", "loop goes with file"),
        (GATE.replace("url", "file"), "goes under the key url"),
        (GATE.replace("url", "webcam"), "goes under url"),
        (GATE.replace("rtsp://", ""), "expected a URL that starts with rtsp://"),
        (GATE.replace("@127.0.0.1", ""), "host or port is not valid"),
        (GATE.replace("hunter2", "hunter2" * 20), "above 127 characters"),
        (GATE.replace("127.0.0.1", "${T3A_NOT_SET}"), "variable T3A_NOT_SET is not set"),
        (GATE.replace("'rtsp", "rtsp"), "not valid TOML"),
        (GATE.replace("[cameras.gate]", "[cameras]"), "cameras.url: expected a table"),
        (GATE.replace("out = 'results'", ""), "the key out is missing"),
        (GATE + "[cameras.'a/b']\nwebcam = 0\n[cameras.a_b]\nwebcam = 1", "would share one MQTT topic"),
        (GATE + "[mqtt]\nhost = 'mqtt://box:hunter2@127.0.0.1'", "name or IP address alone"),
        (GATE + "[mqtt]\nhost = '127.0.0.1'\npassword = 'hunter2'", "without username"),
        (GATE + "[mqtt]\nhost = '127.0.0.1'\nusername = 'box'\npassword = 271828", "mqtt.password: it should be"),
        (GATE + "[mqtt]\nhost = '127.0.0.1'\ntopic = 't3a/#'", "without + or #"),
        ("max_size = 4\n" + GATE, "with a unit"),
        ("max_age = 90\n" + GATE, "such as '30 days'"),
        ("max_age = '3 months'\n" + GATE, "such as '30 days'"),
        (TOP, "the key cameras is missing"),
    ],
)
def test_a_mistake_is_named_and_no_password_is(read, text, words):
    with pytest.raises(InputError) as caught:
        read(text)
    assert words in str(caught.value)
    told = "".join(traceback.format_exception(caught.value, limit=0))
    assert "hunter2" not in told and "271828" not in told


def test_a_config_does_not_print_its_passwords(read):
    assert "hunter2" not in repr(read(GATE + "[mqtt]\nhost = '127.0.0.1'\nusername = 'box'\npassword = 'hunter2'"))


def test_any_password_survives_typed_or_from_the_environment(monkeypatch):
    rng = random.Random(0)
    for _ in range(300):
        password = "".join(rng.choices("@/#:?&=+% []\\é419a", k=rng.randint(1, 12)))
        typed = f"rtsp://viewer:{password.replace('%', '%25')}@127.0.0.1:8554/a/b?c=d"
        monkeypatch.setenv("SECRET", password)
        monkeypatch.setenv("WHOLE", typed)
        for text in (typed, "${WHOLE}", "RTSP://viewer:${SECRET}@127.0.0.1:8554/a/b?c=d"):
            address = Address.parse(text)
            parts = urlsplit(address.url)
            assert (parts.username, unquote(parts.password), parts.path, parts.query) == (
                "viewer",
                password,
                "/a/b",
                "c=d",
            )
            assert address.shown == "rtsp://127.0.0.1:8554"


@pytest.mark.parametrize(
    ("text", "url", "shown"),
    [
        ("http://[::1]:81/v.cgi?pwd=${SECRET}", "http://[::1]:81/v.cgi?pwd=a%26b%23", "http://[::1]:81"),
        ("rtsp://127.0.0.1/user=a_password=b#c", "rtsp://127.0.0.1/user=a_password=b%23c", "rtsp://127.0.0.1"),
        ("rtsp://127.0.0.1/live@2", "rtsp://127.0.0.1/live@2", "rtsp://127.0.0.1"),
        ("rtsp://127.0.0.1:554/password=a@b/1", None, None),
        ("rtsp://viewer:@127.0.0.1", "rtsp://viewer:@127.0.0.1", "rtsp://127.0.0.1"),
    ],
)
def test_only_the_host_is_shown(monkeypatch, text, url, shown):
    monkeypatch.setenv("SECRET", "a&b#")
    if url is None:
        with pytest.raises(ValueError, match="write it as %40"):
            Address.parse(text)
    else:
        assert (Address.parse(text).url, Address.parse(text).shown) == (url, shown)
