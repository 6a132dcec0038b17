import io

import httpx
import numpy as np
import pytest
from matplotlib.image import imread

from tomobench.app.web.afc import afc_app
from tomobench.studies.afc import Design, Reader, ReadingRoom, Regions, build_study, read_answers, score_study

ANN = {"name": "Ann", "screen_pixel_mm": 0.25, "distance_mm": 500}


@pytest.fixture
def room(tmp_path):
    noise = np.random.default_rng(0).normal(size=(36, 70, 70))
    noise[:4, 25:45, 25:45] += 3
    regions = Regions(noise[:4], noise[4:], task="<b>square</b>", condition="secret arc")
    with ReadingRoom(build_study([regions], tmp_path, Design(seed=5))) as room:
        yield room


@pytest.fixture
def client(room, served):
    with httpx.Client(base_url=served(afc_app(room)), trust_env=False) as client:
        yield client


def start(page, name):
    page.fill("#name", name)
    page.fill("#length", "65")
    page.fill("#distance", "60")
    page.keyboard.press("Enter")
    page.click("#begin")


def seen(page, number):
    """Wait for a trial, and find the signal as a reader would: on the screen."""
    page.wait_for_selector(f"#place:has-text('{number} of 4')")
    page.wait_for_selector("canvas")
    screen = imread(io.BytesIO(page.screenshot()))[..., 0]
    boxes = page.evaluate("[...document.querySelectorAll('canvas')].map((one) => one.getBoundingClientRect().toJSON())")
    corners = [(round(2 * box["y"]), round(2 * box["x"])) for box in boxes]
    return int(np.argmax([screen[y + 110 : y + 170, x + 110 : x + 170].mean() for y, x in corners])), screen, corners


def test_a_study_is_read_with_mouse_and_keys_across_a_closed_tab(room, served, new_page):
    url, screen_size = served(afc_app(room)), {"viewport": {"width": 700, "height": 640}, "device_scale_factor": 2}
    page = new_page(url, **screen_size)
    start(page, "Ann")
    position, screen, corners = seen(page, 1)
    assert "<b>square</b>" in page.inner_text("#place")
    sent = room.question(Reader(name="Ann", screen_pixel_mm=0.13, distance_mm=600)).grey[0]
    blocks = np.kron(sent, np.ones((4, 4)))[8:-8, 8:-8]
    shifts = [(corners[0][0] + down, corners[0][1] + across) for down in (7, 8, 9) for across in (7, 8, 9)]
    assert any(np.array_equal(np.rint(255 * screen[y : y + 264, x : x + 264]), blocks) for y, x in shifts), "smoothed"
    assert screen[0, 0] == 0

    page.click(f"#choices button >> nth={(position + 1) % 9}")
    page.wait_for_selector(f"#choices button.good:nth-child({position + 1})")
    page.keyboard.press("Space")
    page.click("#begin")
    page.keyboard.press("789456123"[seen(page, 2)[0]])
    seen(page, 3)
    assert len(read_answers(room.study)) == 2
    page.close()

    page = new_page(url, **screen_size)
    start(page, "ann")
    page.dblclick(f"#choices button >> nth={seen(page, 3)[0]}")
    page.keyboard.press("789456123"[seen(page, 4)[0]])
    page.wait_for_selector("#done")
    score = score_study(room.study)
    assert (score.readers, score.conditions[0].readers.correct) == ({"Ann": 3}, 3)
    assert (score.display.distance_mm, score.display.shown_pixel_mm) == (600, 0.52)
    assert all(answer["response_s"] > 0 for answer in read_answers(room.study))


def test_nothing_but_the_pixels_depends_on_the_answer(client):
    client.post("/answer", json={"reader": ANN, "number": 0, "choice": 0, "response_s": 1})
    replies = [client.post("/answer", json={"reader": ANN, "number": n, "choice": 0, "response_s": 1}) for n in (1, 2)]
    assert len(replies[0].content) == len(replies[1].content)
    assert replies[0].json()["feedback"] is None
    assert set(replies[0].json()["question"]) == {"number", "total", "task", "training", "grey", "scale", "shape"}
    assert "secret" not in replies[0].text
    assert {client.get(path).status_code for path in ("/study.json", "/static/%2e%2e/server.py")} == {404}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://other.invalid"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "other.invalid"}, 400),
    ],
)
def test_other_sites_are_turned_away(client, room, headers, status):
    answer = {"reader": ANN, "number": 0, "choice": 0, "response_s": 1}
    assert client.post("/answer", json=answer, headers=headers).status_code == status
    assert not read_answers(room.study)


def test_a_bad_request_gets_a_reason_and_is_not_stored(client, room):
    assert (
        "no position 9" in client.post("/answer", json={"reader": ANN, "number": 0, "choice": 9, "response_s": 1}).text
    )
    assert "name" in client.post("/question", json={**ANN, "name": " "}).text
    assert [client.post("/answer", content=body).status_code for body in ("{", "[]", "0" * 20_000)] == [400, 400, 413]
    assert not read_answers(room.study)


def test_a_port_in_use_is_explained(cli, client, tmp_path_factory):
    study = tmp_path_factory.mktemp("other")
    build_study([Regions(np.ones((1, 2, 2)), np.arange(32.0).reshape(8, 2, 2))], study)
    assert "--port" in cli("afc", "serve", study, "--port", client.base_url.port).err
