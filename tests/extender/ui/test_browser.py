"""The page in Chromium, as a user works it."""

import json
import re

import pytest
from playwright.sync_api import expect

from extender.objects.names import REPORT_ANNOTATION
from extender.sandbox.builders import RACK, gang, namespace, node, nodes, pod, team
from extender.translate.kinds import POD
from extender.ui.mirror import Contact
from tests.e2e.harness.waiting import TIMEOUT
from tests.extender.cli.test_answers import leader_state, owned, reservation
from tests.extender.ui.helpers import NOW, add, pasted, preempted, serving
from tests.extender.views.helpers import stored, within

expect.set_options(timeout=TIMEOUT * 1000)

REPORT = json.dumps(
    {"version": 1, "status": "Unschedulable", "message": "0 of 5 pods fit", "remedies": []}
    | {"place": 7, "startsAt": "2030-01-01T01:40:00Z"}
)


def busy():
    """a1 and a2 run train, b1 is being left, b2 is cordoned, and big waits."""
    going = pod("going", 4, node="b1")
    going["metadata"]["deletionTimestamp"] = "2030-01-01T00:10:00Z"
    train = gang("train", 2, 8, priority="low", disrupt_all=True)
    train[0]["metadata"]["uid"] = "uid-of-train"
    train[1]["spec"]["nodeName"], train[2]["spec"]["nodeName"] = "a1", "a2"
    return [
        [node(name, rack="rack-a") for name in ("a1", "a2")],
        [node("b1", rack="rack-b"), node("b2", rack="rack-b", unschedulable=True)],
        [namespace("vision"), namespace("speech"), team("vision", 8), team("speech", 24, 32)],
        within("vision", train),
        within("speech", going, gang("big", 5, 8, annotations={REPORT_ANNOTATION: REPORT})),
        preempted("train", "2 pods evicted for speech/big (priority 0)", "vision"),
    ]


@pytest.fixture
def served(page):
    with serving(busy()) as served:
        page.goto(served.url)
        yield served


def tile(page, name):
    return page.locator(".tile", has=page.get_by_text(name, exact=True))


def standing_out(page):
    return page.locator("#map .tile.on .node")


def test_the_page_shows_the_map_the_queue_the_teams_and_preemptions(page, served):
    figures = page.locator("#totals strong")

    expect(figures).to_have_text(["16", "4", "0", "4", "8", "40"])
    expect(page.locator(".rack h4")).to_have_text(["rack-a16/16", "rack-b4/16"])
    expect(tile(page, "a1").locator(".running")).to_have_text("train")
    expect(tile(page, "b1").locator(".leaving")).to_have_text("going")
    expect(tile(page, "b2")).to_contain_text("Cordoned")
    row = [
        "1",
        "speech/big0 of 5 pods fit",
        "Unschedulable",
        "0",
        "5",
        "40",
        "9m59s",
        "within 1h30m",
    ]
    expect(page.locator("#queue tbody td")).to_have_text(row)
    expect(page.locator("#teams")).to_contain_text("16 GPUs, 8 guaranteed, 8 borrowed")
    expect(page.locator("#preemptions")).to_contain_text("vision/train2m ago")


def test_a_click_opens_a_job_and_its_link_opens_the_same(page, served):
    tile(page, "a2").get_by_text("train").click()
    expect(page.locator("#detail")).to_contain_text("PodGroup, evicted whole")
    link = page.url
    page.go_back()
    expect(page.locator("#detail")).to_have_count(0)

    page.goto(link)

    expect(page.locator("#detail")).to_contain_text("2 pods evicted for speech/big")
    expect(standing_out(page)).to_have_text(["a1", "a2"])


def test_search_and_teams_narrow_the_map_and_the_queue(page, served):
    page.keyboard.type("/TRAIN-1")
    expect(standing_out(page)).to_have_text(["a1", "a2"])
    expect(page.locator("#queue")).to_contain_text("No waiting job matches")
    page.fill("#search", "cordoned")
    expect(standing_out(page)).to_have_text(["b2"])
    page.fill("#search", "zebra")
    expect(page.locator("#detail")).to_contain_text("Nothing matches")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_have_value("")

    page.locator("#teams").get_by_text("speech").click()

    expect(standing_out(page)).to_have_text(["b1"])
    expect(page.locator("#queue tbody tr")).to_have_count(1)


def test_the_keyboard_reaches_a_node_and_its_job(page, served):
    for key in ("m", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail .body h2")).to_have_text("a2Ready")
    expect(page.locator("#detail")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail .body h2")).to_contain_text("vision/train")

    page.keyboard.press("Escape")

    expect(page.locator("#detail")).to_have_count(0)
    expect(tile(page, "a2").locator(".node")).to_be_focused()


def test_a_pasted_manifest_is_drawn_on_the_map(page, served):
    job = gang("new", 1, 8, priority="high", nodeSelector={RACK: "rack-a"})
    page.keyboard.press("p")
    page.fill("#manifest", pasted(within("vision", job)))
    page.keyboard.press("Control+Enter")

    expect(page.locator("#detail .plan")).to_contain_text("vision/newPreempting")
    expect(page.locator("#map .placed")).to_have_text(["new"])
    expect(page.locator("#map .has-victim .node")).to_have_text(["a1", "a2"])
    page.reload()
    expect(page.locator("#manifest")).to_have_value(re.compile('"new"'))
    expect(page.locator("#detail .change .victim")).to_have_text(["train-0", "train-1"])


def test_it_follows_the_cluster_and_keeps_what_the_user_typed(page, served):
    page.keyboard.press("p")
    page.fill("#manifest", "half a thought")

    served.change(lambda: served.mirror.drop(POD, "speech", "going"))
    served.change(lambda: add(served.mirror, node("a0", rack="rack-0"), pod("new", node="b1")))

    expect(tile(page, "b1").locator(".pod")).to_have_text(["new"])
    expect(page.locator("#map .node")).to_have_text(["a0", "a1", "a2", "b1", "b2"])
    expect(page.locator("#manifest")).to_have_value("half a thought")
    expect(page.locator("#manifest")).to_be_focused()


def test_it_says_when_the_cluster_or_the_command_is_lost_and_carries_on(page):
    alert = page.get_by_role("alert").locator("visible=true")
    with serving(node("a")) as served:
        page.goto(served.url)
        served.change(lambda: vars(served.mirror).update(contact=Contact.LOST, frozen_at=1.0))
        expect(alert).to_contain_text("Lost the cluster")
    expect(page.get_by_text("gangsat ui does not answer")).to_be_visible()
    expect(tile(page, "a")).to_be_visible()

    with serving(node("b"), port=served.port):
        expect(tile(page, "b")).to_be_visible()
        expect(alert).to_have_count(0)


def test_ordinary_pods_are_folded_by_owner_and_a_reservation_is_marked(page):
    sweep = [owned(pod(f"sweep-{i}", 4, node="a" * (i < 2)), "Job", "sweep") for i in range(5)]
    kept = reservation("big", {"big-0": "a", "big-1": "b"}, expires=NOW + 60)
    with serving(node("a"), node("b"), sweep, gang("big", 2, 8), leader_state([kept])) as served:
        page.goto(f"{served.url}?job=default/big")
        expect(page.locator("#detail")).to_contain_text("Reservation: room held for 2 pods")
        expect(page.locator("#map .has-held .pod")).to_have_text(["job/sweep", "big"])

        page.locator("#queue").get_by_text("job/sweep").click()

        expect(page.locator("#detail .facts")).to_contain_text("GPUs running8")
        expect(page.locator("#detail .facts")).to_contain_text("GPUs asked12")
        expect(standing_out(page)).to_have_text(["a"])


def test_an_empty_cluster_and_dead_links_say_so(page):
    with serving() as served:
        page.goto(f"{served.url}?job=a/b")
        empty = ["No nodes", "Nothing waits", "No such job", "No teams", "Nobody was preempted"]
        expect(page.locator(".empty strong")).to_contain_text(empty)
        page.goto(f"{served.url}?node=a&resource=none&colour=none")
        expect(page.locator("#detail")).to_contain_text("No such node")
        page.goto(f"{served.url}?plan=0123")
        expect(page.locator("#detail")).to_contain_text("no longer kept")


def test_users_text_stays_text(page):
    text = '"></textarea><img src=x onerror=f()><script>f()</script>&amp;'
    with serving(stored(node("a", rack=text)), preempted("job", text)) as served:
        page.goto(served.url)
        expect(page.locator(".rack h4 span").first).to_contain_text(text[:20])
        expect(page.locator("#preemptions p")).to_have_text(text)
        page.fill("#search", text)
        expect(standing_out(page)).to_have_text(["a"])
        page.reload()
        expect(page.locator("#search")).to_have_value(text)
        page.click("#try")
        page.fill("#manifest", text)
        page.click("#trial button")
        expect(page.locator(".problem")).to_contain_text("Not planned")
        page.reload()

        expect(page.locator("#manifest")).to_have_value(text)
        expect(page.locator("main img, body script")).to_have_count(0)


def test_dark_follows_the_system_until_the_user_chooses(page, served):
    def lightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page.emulate_media(color_scheme="dark")
    assert lightness() < 50
    page.click("#theme")
    page.reload()
    assert lightness() > 200


def test_a_large_cluster_is_drawn_in_blocks_of_racks(page):
    machines = nodes(900, per_rack=30)
    for index, machine in enumerate(machines):
        machine["metadata"]["labels"]["example.com/block"] = f"block-{index // 450}"
    with serving(machines, pod("far", 8, node="node-899")) as served:
        page.goto(served.url)
        expect(page.locator(".block h3 a")).to_have_text(["block-0", "block-1"])

        page.fill("#search", "far")

        expect(page.locator("#map .tile.on")).to_have_attribute("title", "node-899: default/far 8")
        expect(page.locator("#map .tile.on")).to_be_in_viewport()
        expect(page.locator("#map .tile")).to_have_count(900)


def test_escape_closes_the_manifest_and_keeps_its_text(page, served):
    page.keyboard.press("p")
    page.fill("#manifest", "half a thought")
    page.keyboard.press("Escape")
    expect(page.locator("#manifest")).to_have_count(0)

    page.keyboard.press("p")

    expect(page.locator("#manifest")).to_have_value("half a thought")


def test_the_focus_stays_on_its_job_when_the_queue_moves(page, served):
    link = page.locator("#queue").get_by_text("speech/big")
    link.focus()

    ahead = within("vision", gang("urgent", 9, 8, priority="high"))
    served.change(lambda: add(served.mirror, ahead))

    expect(page.locator("#queue tbody tr")).to_contain_text(["vision/urgent", "speech/big"])
    expect(link).to_be_focused()


def test_enter_goes_to_what_was_typed_and_back_undoes_the_whole_search(page, served):
    page.keyboard.type("/tr")
    expect(page).to_have_url(re.compile("q=tr$"))
    page.keyboard.type("ain")
    page.keyboard.press("Enter")
    expect(page.locator("#detail .body a").first).to_be_focused()
    expect(page).to_have_url(re.compile("q=train$"))
    page.keyboard.press("Enter")
    expect(page.locator("#detail .body h2")).to_contain_text("vision/train")

    page.go_back()
    expect(page.locator("#search")).to_have_value("train")
    page.go_back()

    expect(page.locator("#search")).to_have_value("")
    expect(standing_out(page)).to_have_count(0)


@pytest.mark.parametrize("width", [1280, 900, 390])
def test_long_names_fit_and_stay_apart_and_a_panel_opens_on_the_screen(page, width):
    long = "gke-research-europe-west4-a3-highgpu-8g-pool-7c1f09ab"
    machines = [node(f"{long}-{n:04}", rack=f"{long}-rack-{n // 8}") for n in range(32)]
    page.set_viewport_size({"width": width, "height": 700})
    with serving(machines, gang(long, 40, 8)) as served:
        page.goto(served.url)
        for part, count in ("#map .node", 32), (".rack h4 span:first-child", 4):
            assert len(set(page.locator(part).all_inner_texts())) == count

        page.locator("#queue a").first.click()
        expect(page.locator("#detail .body h2")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.fill("#search", "0031")
        expect(page.locator("#detail .body a[href*='0031']")).to_be_in_viewport()
