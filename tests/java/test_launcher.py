"""`sunda run` takes the options, JARs, modules and source files that `java` takes."""

import re
import subprocess
import zipfile

import pytest

ECHO = """
public class Echo {
    public static void main(String[] args) throws Exception {
        boolean asserting = false;
        assert asserting = true;
        System.out.println(java.util.List.of(args) + " " + System.getProperty("key") + " " + asserting);
        switch (args.length == 0 ? "" : args[0]) {
            case "exit" -> System.exit(Integer.parseInt(args[1]));
            case "halt" -> Runtime.getRuntime().halt(7);
            case "collect" -> System.gc();
            case "heap" -> System.out.println(Math.round(Runtime.getRuntime().maxMemory() / (64.0 * 1024 * 1024)));
            case "hoard" -> System.out.println(new long[100_000_000].length);
            case "direct" -> java.nio.ByteBuffer.allocateDirect(4 << 20);
            case "input" -> System.in.transferTo(System.out);
            case "open" -> String.class.getDeclaredField("value").setAccessible(true);
            case "load" -> System.out.println(Class.forName(args[1]).getField("NAME").get(null));
            case "property" -> System.out.println(System.getProperty(args[1]));
            case "quit" -> {
                new ProcessBuilder("sh", "-c", "kill -QUIT $PPID").start().waitFor();
                System.in.read();
            }
            default -> { }
        }
    }
}
class Instance { void main() { System.out.println("instance main"); } }
class NoMain { }
"""


@pytest.fixture(scope="module")
def built(module_tools):
    module_tools.javac("-d", "classes", module_tools.write("Echo.java", ECHO))
    for name in ("base", "21", "99"):
        source = module_tools.write("Part.java", f'public class Part {{ public static String NAME = "{name}"; }}')
        module_tools.javac("-d", name, source)
    return module_tools.folder


@pytest.fixture
def java(tools, built):
    (tools.folder / "classes").symlink_to(built / "classes")
    return tools


def write_jar(path, manifest, entries):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as jar:
        jar.writestr("META-INF/MANIFEST.MF", "".join(f"{line}\n" for line in ["Manifest-Version: 1.0", *manifest]))
        for name, file in entries.items():
            jar.writestr(name, file.read_bytes() if file else b"")


@pytest.mark.parametrize(
    ("line", "exit_code"),
    [
        ("-cp classes Echo -a é @b", 0),
        ("--class-path=absent:classes -Dkey=a=b -ea Echo", 0),
        ("-classpath classes -Dkey -ea -da:Echo Echo", 0),
        ("-cp classes -Dkey=1 -Dkey=2 -ea:... Echo", 0),
        ("-cp classes -XX:+UseSerialGC -Xshare:off -Xss2m -Xms8m -server Echo", 0),
        ("-cp classes Instance", 0),
        ("-cp classes Echo exit 42", 42),
        ("-cp classes Echo halt", 7),
        ("-cp classes -Xmx128m Echo heap", 0),
        ("-cp classes -Xmx32m Echo hoard", 1),
        ("-cp classes -XX:MaxDirectMemorySize=1m Echo direct", 1),
        ("-cp classes Echo open", 1),
        ("-cp classes --add-opens java.base/java.lang=ALL-UNNAMED Echo open", 0),
        ("-cp classes --add-opens=java.base/java.lang=ALL-UNNAMED --enable-preview Echo open", 0),
        ("-cp classes Echo property java.class.path", 0),
        ("-cp classes Echo property sun.java.command", 0),
        ("-cp classes Echo property java.vm.specification.version", 0),
    ],
)
def test_options(java, line, exit_code):
    java.alike(*line.split(), exit_code=exit_code)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("-cp classes Absent", "Absent"),
        ("-cp classes NoMain", "NoMain"),
        ("-jar absent.jar", "absent.jar"),
        ("-jar classes/Echo.class", "Echo.class"),
        ("--frobnicate Echo", "--frobnicate"),
        ("-Xmx12q Echo", "-Xmx12q"),
        ("-Xmx99999999999999999999g Echo", "-Xmx9999"),
        ("-Xss-1 Echo", "-Xss-1"),
        ("-cp", "-cp"),
        ("@absent", "absent"),
        ("-m absent/Main", "absent"),
    ],
)
def test_an_error_names_its_cause(java, line, named):
    assert java.hotspot(*line.split()).returncode == 1
    result = java.sunda(*line.split())
    assert result.returncode == 1
    assert named in result.stderr + result.stdout


def test_an_unknown_stress_mode_is_refused(java):
    result = java.sunda("-Xstress:gcc", "-cp", "classes", "Echo")
    assert result.returncode == 1
    assert "gcc" in result.stderr


def test_exit_on_out_of_memory(java):
    assert java.sunda("-Xmx32m", "-XX:+ExitOnOutOfMemoryError", "-cp", "classes", "Echo", "hoard").returncode == 3


def test_sigquit_prints_the_threads_and_goes_on(java):
    command = [*java.sunda_command, "-cp", "classes", "Echo", "quit"]
    with subprocess.Popen(
        command, cwd=java.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert any("Echo.main(Echo.java:" in line for line in process.stdout)
        process.communicate("")
    assert process.returncode == 0


def test_heap_dump_on_out_of_memory(java):
    options = ["-Xmx32m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=heap.hprof", "-Dkey=a marked value"]
    assert "Dumping heap to heap.hprof" in java.sunda(*options, "-cp", "classes", "Echo", "hoard").stdout
    dump = (java.folder / "heap.hprof").read_bytes()
    assert dump.startswith(b"JAVA PROFILE 1.0.2\0")
    records, at = [], 31
    while at < len(dump):
        end = at + 9 + int.from_bytes(dump[at + 5 : at + 9], "big")
        records.append((dump[at], dump[at + 9 : end]))
        at = end
    assert (at, records[-1]) == (len(dump), (0x2C, b""))
    assert any(tag == 0x01 and body[8:] == b"Echo" for tag, body in records)
    assert any(tag == 0x1C and body[0] == 0x23 and body[18:] == b"a marked value" for tag, body in records)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_argument_file(java, newline):
    lines = ["# a comment", "-cp classes  # another", '"-Dkey=two words\\tand \\', '    more"', "Echo 'a \"b\"' c\\d"]
    java.write("options", newline.join(lines) + newline)
    assert "two words\tand more" in java.alike("@options", "last").stdout


@pytest.mark.parametrize("variable", ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"])
def test_options_from_the_environment(java, variable):
    environment = {variable: "-ea '-Dkey=from environment'"}
    result = java.alike("-cp", "classes", "Echo", env=environment)
    assert result.stdout == "[] from environment true\n"
    assert f"Picked up {variable}" in result.stderr
    assert java.alike("-Dkey=line", "-cp", "classes", "Echo", env=environment).stdout == "[] line true\n"


def test_class_path_variable_and_standard_input(java):
    assert java.alike("Echo", "input", env={"CLASSPATH": "classes"}, stdin="typed").stdout.endswith("typed")


def test_version(java):
    assert re.search(r'version "25[."]', java.sunda("-version").stderr)


def test_verbose_gc(java):
    assert re.search(r"\d+[KM]->\d+[KM]", java.sunda("-verbose:gc", "-cp", "classes", "Echo", "collect").stdout)


def test_verbose_class(java):
    output = java.sunda("-verbose:class", "-cp", "classes", "Echo").stdout
    assert re.search(r"java\.lang\.Object source: ", output)
    assert re.search(r"Echo source: file:.*classes", output)


def test_source_launcher(tools):
    tools.write("Helper.java", "class Helper { static int twice(int n) { return 2 * n; } }")
    tools.write("Script.java", "void main(String[] args) { IO.println(args[0] + Helper.twice(21)); }")
    assert tools.alike("Script.java", "answer ").stdout == "answer 42\n"
    tools.write("Wrong.java", "void main() { int n = true; }")
    assert "incompatible types" in tools.alike("Wrong.java", exit_code=1).stderr


def test_jar_with_class_path_and_opens(tools, built):
    manifest = ["Main-Class: Echo", "Class-Path: absent.jar lib/a%20part.jar", "Add-Opens: java.base/java.lang"]
    write_jar(tools.folder / "app.jar", manifest, {"Echo.class": built / "classes/Echo.class"})
    write_jar(tools.folder / "lib/a part.jar", [], {"Part.class": built / "base/Part.class"})
    assert tools.alike("-jar", "app.jar", "load", "Part").stdout.endswith("base\n")
    tools.alike("-jar", "app.jar", "open")
    assert "no main manifest attribute" in tools.alike("-jar", "lib/a part.jar", exit_code=1).stderr


def test_class_path_wildcard(java, built):
    write_jar(java.folder / "lib/part.jar", [], {"Part.class": built / "base/Part.class"})
    assert java.alike("-cp", "classes:lib/*", "Echo", "load", "Part").stdout.endswith("base\n")


@pytest.mark.parametrize(("manifest", "chosen"), [(["Multi-Release: true"], "21"), ([], "base")])
def test_multi_release_jar(java, built, manifest, chosen):
    entries = {f"META-INF/versions/{version}/Part.class": built / version / "Part.class" for version in ("21", "99")}
    write_jar(java.folder / "part.jar", manifest, {"Part.class": built / "base/Part.class", **entries})
    assert java.alike("-cp", "classes:part.jar", "Echo", "load", "Part").stdout.endswith(f"{chosen}\n")


def test_zip64_jar(tools, built):
    padding = dict.fromkeys(f"padding/{number}" for number in range(66000))
    write_jar(tools.folder / "big.jar", ["Main-Class: Echo"], {**padding, "Echo.class": built / "classes/Echo.class"})
    tools.alike("-jar", "big.jar")


def test_modules(tools):
    sources = {
        "library/module-info": "module library { exports api; provides api.Service with inner.Provider; }",
        "library/api/Service": "package api; public interface Service { String name(); }",
        "library/inner/Provider": """package inner;
            public class Provider implements api.Service { public String name() { return "provided"; } }""",
        "program/module-info": "module program { requires library; uses api.Service; }",
        "program/main/Main": """package main;
            public class Main { public static void main(String[] args) throws Exception {
                api.Service service = java.util.ServiceLoader.load(api.Service.class).findFirst().get();
                System.out.println(service.name() + " by " + service.getClass().getModule());
                System.out.println(new Throwable().getStackTrace()[0]);
                System.out.println(ModuleLayer.boot().findModule("java.se").isPresent());
                service.getClass().getConstructor().newInstance(); } }""",
    }
    files = [tools.write(f"src/{name}.java", text) for name, text in sources.items()]
    tools.javac("-d", "modules", "--module-source-path", "src", *files)
    refused = tools.alike("-p", "modules", "-m", "program/main.Main", exit_code=1)
    assert "does not export inner" in refused.stderr
    options = ["--module-path=modules", "--add-exports", "library/inner=program", "--add-modules", "java.se"]
    tools.alike(*options, "--module", "program/main.Main")
