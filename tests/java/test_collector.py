"""What the collector does with large or crowded heaps, as its log shows."""


def logged_run(tools, source, *options):
    tools.javac(tools.write("Load.java", source))
    result = tools.sunda("-verbose:gc", *options, "Load")
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_objects_near_the_top_of_the_largest_heap(tools):
    """The long arrays are never written, so they take addresses and no memory."""
    source = """void main() {
        long[][] ballast = new long[24][1 << 27];
        Map<Integer, String> map = new HashMap<>();
        for (int i = 0; i < 3_000_000; i++)
            map.put(i % 500_000, "value" + i);
        long sum = map.values().stream().mapToLong(text -> Long.parseLong(text.substring(5))).sum();
        IO.println(sum + " " + ballast.length);
    }"""
    tools.write("High.java", source)
    tools.javac("High.java")
    assert tools.sunda("-Xmx30g", "-cp", ".", "High").stdout == f"{sum(range(2_500_000, 3_000_000))} 24\n"


def test_cycles_clear_the_soft_references_that_fill_a_heap(tools):
    source = """void main() {
        Object[] cache = new Object[200_000];
        for (int i = 0; i < 600_000; i++)
            cache[i % cache.length] = new java.lang.ref.SoftReference<>(new byte[2000]);
    }"""
    log = logged_run(tools, source, "-Xmx128m")
    assert log.count("Remark") > 2 * log.count("Pause Full")


def test_dead_direct_buffers_are_found_without_a_full_collection(tools):
    source = """void main() {
        byte[][] ballast = new byte[64][1 << 20];
        for (int i = 0; i < 100; i++)
            java.nio.ByteBuffer.allocateDirect(1 << 20);
        IO.println(ballast.length);
    }"""
    log = logged_run(tools, source, "-Xmx256m", "-XX:MaxDirectMemorySize=16m")
    assert "(System.gc())" in log
    assert "Pause Full" not in log
