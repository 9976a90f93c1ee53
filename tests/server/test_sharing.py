"""Apps share classes and code, and none can tell: each prints what it prints on HotSpot."""

import os
import re
import subprocess

from harness import Server, compile_java, eventually, oracle_command, write_jar

MAIN = """
public class Main {
    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 3_000_000; i++)
            sum += Child.make().work(i);
        System.out.println(sum + " " + Child.make() + " " + (Child.make() instanceof Runnable));
    }
}
class Child extends Parent {
    static { System.out.println("Child"); }
    static Child make() { return new Child(); }
    int own = 5;
    int work(int i) { return own + inherited + step(i) + Library.VALUE + Library.mix(i); }
}
"""
LOOPS = """
public class Main {
    static int start(int count) { return count > 5 ? 1 : 2; }
    static long sweep(int[] values) {
        long total = start(values.length);
        for (int round = 0; round < 100; round++)
            for (int value : values)
                total = total * 31 + value;
        return total;
    }
    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 100; i++) {
            sweep(new int[1000]);
            Thread.sleep(1);
        }
    }
}
"""
VARIANTS = [
    """class Parent { int inherited = 1; int step(int i) { return i & 3; }
        public String toString() { return "plain"; } }
    class Library { static final Integer VALUE = 7; static int mix(int i) { return i >> 4; } }""",
    """class Root implements Runnable { static { System.out.println("Root"); } long padding = -1; int inherited = 2;
        public void run() {} int step(int i) { return i % 7; } public String toString() { return "deep"; } }
    class Parent extends Root { static { System.out.println("Parent " + Library.VALUE); } }
    class Library { static { System.out.println("Library"); } static final Integer VALUE = 9;
        static int mix(int i) { return -i; } }""",
]
JDK_USER = """
void main() throws Exception {
    int classes = java.lang.management.ManagementFactory.getClassLoadingMXBean().getLoadedClassCount();
    System.setProperty("java.util.logging.SimpleFormatter.format", System.getenv("WORD") + " %5$s%n");
    java.util.logging.Logger.getLogger("a").info("logged");
    var digest = MessageDigest.getInstance("SHA-256").digest(System.getenv("WORD").getBytes());
    javax.xml.parsers.DocumentBuilderFactory.newInstance().newDocumentBuilder()
        .parse(new ByteArrayInputStream("<a/>".getBytes()));
    IO.println(HexFormat.of().formatHex(digest) + " " + java.sql.Date.valueOf("2020-01-02"));
    Files.writeString(Path.of("facts"), new Random().nextLong() + " " + classes);
}
"""


def build(folder, name, source):
    (folder / "Main.java").write_text(source)
    return write_jar(folder / f"{name}.jar", compile_java([folder / "Main.java"]), "Main")


def assert_prints_as_hotspot(server, jar, tenant, **env):
    expected = subprocess.check_output(
        [*oracle_command(), "-jar", jar], stderr=subprocess.STDOUT, env=env, cwd=jar.parent
    )
    job = server.deploy("job", jar, tenant, restart="never", env=env)
    job.wait_for_exit()
    assert job.logs() == expected.decode()
    return job


def test_one_class_over_different_supertypes_and_libraries(server, tmp_path):
    jars = [build(tmp_path, number, MAIN + variant) for number, variant in enumerate(VARIANTS)]
    for number in range(4):
        assert_prints_as_hotspot(server, jars[number % 2], f"tenant-{number}")


def test_a_method_whose_loops_have_code_gets_its_own_too(tmp_path):
    with Server(tmp_path / "state", environment={"SUNDA_JIT": "wait"}) as server:
        job = server.deploy("job", build(tmp_path, "loops", LOOPS), restart="never", java_options=["-verbose:jit"])
        assert job.wait_for_exit()["exit_code"] == 0
        assert re.search(r"Main.sweep\(\[I\)J: \d+ bytes, \d+ assumptions", server.log + job.logs("?tail=10000"))


def test_a_template_that_has_learnt_keeps_nothing_of_its_teachers(tmp_path):
    jar, facts = build(tmp_path, "user", JDK_USER), []
    with Server(tmp_path / "state") as server:

        def has_learnt():
            job = assert_prints_as_hotspot(server, jar, f"t{len(facts)}", WORD=f"word{len(facts)}")
            facts.append((job.data / "facts").read_text().split())
            return int(facts[-1][1]) > int(facts[0][1])

        eventually(has_learnt)
        has_learnt()
    assert len({seed for seed, _ in facts}) == len(facts)


def test_the_caches_stay_within_their_bound(tmp_path):
    """Each release has classes of its own, and together they are twice the bound of 96 MiB."""
    deploys = int(os.environ.get("SOAK_DEPLOYS", "400"))
    texts = 1 + (200 << 20) // deploys // 60000
    fields = "".join(f'static final String TEXT{number} = "{number}{"x" * 60000}";' for number in range(texts))
    (tmp_path / "Main.java").write_text(f'class Main {{ {fields} void main() {{ IO.print("release-000000"); }} }}')
    [original] = compile_java([tmp_path / "Main.java"]).values()
    with Server(tmp_path / "state", "[limits]\nartifact_grace = 1s") as server:
        before = server.footprint().own_bytes
        for number in range(deploys):
            jar = write_jar(tmp_path / "job.jar", {"Main.class": original.replace(b"000000", b"%06d" % number)}, "Main")
            job = server.deploy("job", jar, restart="never")
            assert job.wait_for_exit()["exit_code"] == 0
            job.delete(purge=True).ok()
        eventually(lambda: server.footprint().own_bytes - before < 120 << 20)
