import json

from PIL import Image

from tests.models import make_model, picture_of


def test_on_the_probes(cli, tmp_path):
    done = cli("bench", make_model(tmp_path / "model", rejected=["fp16", "int8"]), "--device", "cpu", "--seconds", 0.01)
    assert "Not int8 on cpu: it lost accuracy at export." in done.stdout
    assert done.stdout.endswith("Recommended: --device cpu --precision fp32\n")


def test_on_a_users_photos(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/broken.jpg").write_text("not a picture")
    for number in range(6):
        Image.fromarray(picture_of(number % 3, seed=number)).save(tmp_path / f"photos/{number}.JPG")
    model = make_model(tmp_path / "model")
    done = cli("bench", model, "--images", tmp_path / "photos", "--device", "cpu", "--seconds", 0.01, "--json")
    result = json.loads(done.stdout)
    assert "broken.jpg" in done.stderr and result["photos"] == 6
    assert [trial["precision"] for trial in result["trials"]] == ["fp32", "fp16", "int8"]
    for trial in result["trials"]:
        assert trial["agreement"] == 1 and 20 < trial["memory_mb"] < 1000
        assert trial["frames_per_second"] > 0 and trial["latency_ms"] > 0
    assert 0.99 < result["trials"][2]["cosine"] < result["trials"][0]["cosine"]
    assert "no readable image" in cli("bench", model, "--images", model, status=1).stderr
