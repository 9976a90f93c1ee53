import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A program with no port. Its arguments are pairs of an action and a value. */
@SuppressWarnings("restricted")
public class Job {
    static volatile long spins;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 2) {
            String value = args[i + 1];
            switch (args[i]) {
            case "out" -> System.out.println(value);
            case "err" -> System.err.println(value);
            case "byte" -> System.out.write(new byte[] {(byte) Integer.parseInt(value), '\n'});
            case "input" -> System.out.println(value + System.in.read());
            case "load" -> System.load(value);
            case "exit" -> System.exit(Integer.parseInt(value));
            case "lines" -> {
                for (int line = 1; line <= Integer.parseInt(value); line++)
                    System.out.println("line " + line);
            }
            case "await" -> {
                while (!Files.exists(Path.of(value)))
                    Thread.sleep(20);
            }
            case "shell" -> new ProcessBuilder("sh", "-c", value).inheritIO().start();
            case "spin" -> {
                for (int count = Integer.parseInt(value); count > 0; count--)
                    new Thread(() -> { while (true) spins++; }).start();
                System.out.println("spinning");
            }
            case "relay" -> {
                int runners = Integer.parseInt(value);
                for (int number = 0; number < runners; number++) {
                    int own = number;
                    new Thread(() -> {
                        while (true)
                            if (spins % runners == own && ++spins == 10 * runners)
                                System.out.println("ten laps");
                    }).start();
                }
            }
            case "allocate" -> {
                for (List<byte[]> kept = new ArrayList<>();;)
                    kept.add(new byte[Integer.parseInt(value)]);
            }
            default -> throw new IllegalArgumentException(args[i]);
            }
        }
    }
}
