package bench;

import java.util.ArrayList;
import java.util.List;

/** Usage: Main PROGRAM WARM_UP_SECONDS MEASURE_SECONDS. Prints the median milliseconds of a run, and its digest. */
public class Main {
    private static List<Long> repeat(Program program, long digest, String seconds) throws Exception {
        List<Long> times = new ArrayList<>();
        long now = System.nanoTime();
        for (long end = now + (long) (Double.parseDouble(seconds) * 1e9); now < end; ) {
            program.check(program.run() == digest, "the result differs from the first run's");
            long before = now;
            now = System.nanoTime();
            times.add(now - before);
        }
        return times;
    }

    public static void main(String[] args) throws Exception {
        Program program = (Program) Class.forName("bench.programs." + args[0]).getConstructor().newInstance();
        long digest = program.run();
        repeat(program, digest, args[1]);
        List<Long> times = repeat(program, digest, args[2]);
        times.sort(null);
        System.out.println(times.get(times.size() / 2) / 1e6 + " ms, digest " + digest);
    }
}
