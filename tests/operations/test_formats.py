"""Public tools accept the API's description, the metrics, heap dumps and the manual page."""

import re
import subprocess
from pathlib import Path

import jsonschema
import openapi_spec_validator
import yaml
from harness import eventually, jdk_home, make_certificate, sunda_program

HERE = Path(__file__).parent
DESCRIPTION = yaml.safe_load((HERE.parents[1] / "docs/openapi.yaml").read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DESCRIPTION["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def test_the_description_has_the_servers_calls(server):
    openapi_spec_validator.validate(DESCRIPTION)
    names = {"T": "{tenant}", "A": "{app}", "N": "{name}", "H": "{artifact}"}
    served = {
        (call["method"], re.sub("[TANH]", lambda letter: names[letter[0]], call["path"])): (
            call["role"],
            call["parameters"],
        )
        for call in server.api("GET", "/v1").json["calls"]
    }

    def query(operation):
        given = [reference["$ref"].rpartition("/")[2] for reference in operation.get("parameters", [])]
        return [name for name in given if DESCRIPTION["components"]["parameters"][name]["in"] == "query"]

    assert served == {call: (operation["x-role"], query(operation)) for call, operation in OPERATIONS.items()}


def test_every_call_answers_as_described(server, web_jar, tmp_path):
    app = server.deploy("web", web_jar, "shop", port=80, health={"path": "/"}, files={"a": "b"})
    app.patch(env={"A": "b"}).ok()
    spec, token = app.status()["spec"], server.api("POST", "/v1/tokens", {"role": "metrics"}).json["id"]
    pem = b"".join(file.read_bytes() for file in make_certificate(tmp_path / "own", "example.com"))
    bodies = {
        "artifacts": web_jar.read_bytes(),
        "certificates": pem,
        "secrets": b"x",
        "tokens": {"role": "metrics"},
        "apps": spec,
    }

    def order(call):
        method, path = call
        return "rotate" in path, ["PUT", "PATCH", "POST", "GET", "DELETE"].index(method), "stop" not in path, -len(path)

    for method, pattern in sorted(OPERATIONS, key=order):
        operation = OPERATIONS[method, pattern]
        path = pattern.format(tenant="shop", app="web", name=token, artifact=spec["artifact"])
        body = bodies.get(re.findall(r"/(\w+)", pattern)[-1]) if "requestBody" in operation else None
        response = server.api(method, path + "?seconds=0.1" * path.endswith("profile"), body).ok()
        content = operation["responses"]["2XX"]["content"][response.headers.get_content_type()]
        if "schema" in content:
            jsonschema.validate(response.json, {**content["schema"], "components": DESCRIPTION["components"]})
    jsonschema.validate(server.api("GET", "/v1/apps").json, DESCRIPTION["components"]["schemas"]["Problem"])


def test_promtool_accepts_the_metrics(server, web_jar):
    server.deploy("web", web_jar, port=80, limits={"cpu": 1, "threads": 50, "open_files": 50, "disk": "1G"}).get()
    server.deploy("job", web_jar, main_class="Job").wait_for_exit()
    metrics = server.api("GET", "/metrics", token=server.make_token("metrics")).ok().body
    assert b'jvm_memory_used_bytes{tenant="default",app="web",area="heap",id="Eden Space"} ' in metrics
    result = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_public_parser_opens_a_heap_dump(server, web_jar, tmp_path):
    app = server.deploy("troubled", web_jar, main_class="Troubled", stop_timeout=0, limits={"cpu": 0.2})
    eventually(lambda: "deadlocked" in app.logs())
    assert server.client("heapdump", "troubled", "-o", tmp_path / "heap.hprof").returncode == 0
    fetch = ["-Dartifact=org.gridkit.jvmtool:hprof-heap:0.16", f"-DoutputDirectory={tmp_path}"]
    subprocess.run(["mvn", "-q", "-B", "dependency:copy", *fetch], cwd=tmp_path, check=True)
    (tmp_path / "Count.java").write_text("""
        void main() throws Exception {
            var heap = org.netbeans.lib.profiler.heap.HeapFactory.createHeap(new File("heap.hprof"));
            var marker = heap.getJavaClassByName("Troubled$Marker");
            var first = (org.netbeans.lib.profiler.heap.Instance) marker.getInstances().get(5);
            IO.print(marker.getInstancesCount() + " " + first.getNearestGCRootPointer().getJavaClass().getName());
        }""")
    counted = subprocess.check_output(
        [jdk_home() / "bin/java", "-cp", "hprof-heap-0.16.jar", "Count.java"], cwd=tmp_path
    )
    assert counted == b"1234 java.lang.Object[]"


def test_man_renders_the_manual():
    page = subprocess.check_output([sunda_program(), "help", "--roff"])
    result = subprocess.run(["man", "--warnings", "-l", "-"], input=page, capture_output=True, check=True)
    assert result.stderr == b""
    assert b"--secret-env NAME=SECRET" in result.stdout
