"""Looking into one app: threads, histogram, profile, top and events. The app is apps/Troubled.java."""

import re
from xml.etree import ElementTree

import pytest
from harness import eventually


@pytest.fixture
def troubled(server, jars):
    app = server.deploy("troubled", jars["Job"], main_class="Troubled", stop_timeout=0, limits={"cpu": 0.3})
    eventually(lambda: "deadlocked" in app.logs())
    return app


def test_threads_show_a_deadlock(server, troubled, web):
    dump = server.client("threads", "troubled").stdout
    assert re.search(
        r'^"left" #\d+ .*\n   java.lang.Thread.State: BLOCKED \(on object monitor\)\n\tat Troubled', dump, re.M
    )
    assert "Found one Java-level deadlock" in dump
    assert '"left"' not in server.client("threads", "web").stdout


def test_the_histogram_counts_live_objects(server, troubled):
    assert re.search(r": +1234 +\d+  Troubled\$Marker\n", server.client("histogram", "troubled").stdout)


def test_a_profile_finds_the_busy_method(server, troubled, tmp_path):
    stacks = server.client("profile", "troubled", "--seconds", "1").stdout
    assert "Troubled.burn" in max(stacks.splitlines(), key=lambda line: int(line.rpartition(" ")[2]))
    assert server.client("profile", "troubled", "--seconds", "0.5", "-o", tmp_path / "flame.svg").returncode == 0
    assert "Troubled.burn" in "".join(ElementTree.parse(tmp_path / "flame.svg").getroot().itertext())


def test_top_puts_the_busiest_first(server, web, troubled):
    assert [line.split()[1] for line in server.client("top").stdout.splitlines()] == ["NAME", "troubled", "web"]


def test_events_tell_an_apps_story(server, jars):
    app = server.deploy("story", jars["Web"], port=80, limits={"memory": "16M", "cpu": 0.05})

    def kinds():
        return [event["kind"] for event in server.api("GET", f"{app.path}/events").json["events"]]

    app.request("/spin?1")
    eventually(lambda: "throttled" in kinds())
    app.patch(limits={"cpu": None}).ok()
    app.request("/allocate")
    eventually(lambda: "out_of_memory" in kinds())
    app.request("/exit?3")
    eventually(lambda: "restarted" in kinds())
    app.patch(env={"CRASH": "1"}).problem(422)
    assert kinds() == ["deployed", "throttled", "changed", "out_of_memory", "failed", "restarted", "deploy_failed"]
    assert "failed         default/story: exited with code 3" in server.client("events", "story").stdout


def test_a_stopped_app_has_no_report(server, web):
    web.post("stop").ok()
    assert "is not running (stopped)" in server.client("threads", "web").stderr
