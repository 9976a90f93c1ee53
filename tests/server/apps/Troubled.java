import java.util.concurrent.Phaser;
import java.util.stream.Stream;

/** Has something for each diagnostic to find: a deadlock, a busy method and a known number of objects. */
public class Troubled {
    record Marker() {}

    static final Object[] markers = Stream.generate(Marker::new).limit(1234).toArray();
    static volatile long burnt;

    static Thread lock(String name, Object first, Object second, Phaser both) {
        return Thread.ofPlatform().name(name).start(() -> {
            synchronized (first) {
                both.arriveAndAwaitAdvance();
                synchronized (second) {
                    burnt++;
                }
            }
        });
    }

    static void burn() {
        while (true)
            burnt++;
    }

    public static void main(String[] args) throws Exception {
        Phaser both = new Phaser(2);
        Thread left = lock("left", markers[0], markers[1], both), right = lock("right", markers[1], markers[0], both);
        while (left.getState() != Thread.State.BLOCKED || right.getState() != Thread.State.BLOCKED)
            Thread.sleep(5);
        System.out.println("deadlocked <img src=x onerror=alert(1)>");
        burn();
    }
}
