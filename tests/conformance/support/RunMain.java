import java.io.FileOutputStream;
import java.util.Arrays;

/** Runs a test's main in a thread group in which any uncaught exception is a failure. */
public class RunMain extends ThreadGroup implements Runnable {
    private final String[] args;
    private volatile boolean returned;
    private volatile boolean failed;

    RunMain(String[] args) {
        super("MainThreadGroup");
        this.args = args;
    }

    @Override
    public void uncaughtException(Thread thread, Throwable problem) {
        failed = true;
        problem.printStackTrace();
    }

    @Override
    public void run() {
        try {
            var main = Class.forName(args[0]).getMethod("main", String[].class);
            main.setAccessible(true);
            main.invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
            returned = true;
        } catch (ReflectiveOperationException e) {
            uncaughtException(null, e.getCause() == null ? e : e.getCause());
        }
    }

    public static void main(String[] args) throws Exception {
        RunMain test = new RunMain(args);
        Thread thread = new Thread(test, test, "MainThread");
        thread.start();
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                // Some tests interrupt every thread that they find.
            }
        }
        if (!test.returned || test.failed) {
            System.exit(1);
        }
        // The runner looks for this file: an exit code of 0 alone could be the test's own System.exit.
        new FileOutputStream("conformance.passed").close();
        System.exit(0);
    }
}
