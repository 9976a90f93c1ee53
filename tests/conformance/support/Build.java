import java.io.File;
import java.io.PrintWriter;
import java.util.Arrays;
import java.util.concurrent.Executors;
import java.util.spi.ToolProvider;

/** Compiles many tests in one JVM. Reads a paragraph per test: its folder, then a tab-separated command per line. */
public class Build {
    private static int run(String[] step, File log) throws Exception {
        if (!step[0].equals("javac")) {
            return new ProcessBuilder(step).redirectErrorStream(true).redirectOutput(log).start().waitFor();
        }
        try (var out = new PrintWriter(log)) {
            return ToolProvider.findFirst("javac").get().run(out, out, Arrays.copyOfRange(step, 1, step.length));
        }
    }

    private static boolean build(String[] job) throws Exception {
        File log = new File(job[0] + ".log");
        log.createNewFile();
        for (int i = 1; i < job.length; i++) {
            if (run(job[i].split("\t"), log) != 0) {
                return false;
            }
        }
        return log.renameTo(new File(job[0] + ".ok"));
    }

    public static void main(String[] args) throws Exception {
        try (var pool = Executors.newFixedThreadPool(Integer.parseInt(args[0]))) {
            for (String job : new String(System.in.readAllBytes()).split("\n\n")) {
                pool.submit(() -> build(job.split("\n")));
            }
        }
    }
}
