package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Made-up input, the same on every run. */
public final class Samples {
    public record Line(String product, int quantity, double price) {}

    public record Order(long id, String customer, boolean paid, String note, List<Line> lines) {}

    private static final String[] SYLLABLES = "ka lo mi ra sun da te vo bri an el or us ing ja pe".split(" ");

    private final Random random = new Random(42);

    /** Short words are far more frequent than long ones, as in real text. */
    public String word() {
        StringBuilder word = new StringBuilder();
        for (int i = 1 + random.nextInt(1 + random.nextInt(4)); i > 0; i--) {
            word.append(SYLLABLES[random.nextInt(SYLLABLES.length)]);
        }
        return word.toString();
    }

    public String words(int count) {
        StringBuilder text = new StringBuilder(word());
        for (int i = 1; i < count; i++) {
            text.append(' ').append(word());
        }
        return text.toString();
    }

    public List<Order> orders(int count) {
        List<Order> orders = new ArrayList<>();
        for (int id = 0; id < count; id++) {
            List<Line> lines = new ArrayList<>();
            for (int i = random.nextInt(6); i >= 0; i--) {
                lines.add(new Line(word(), 1 + random.nextInt(9), random.nextInt(10000) / 100.0));
            }
            orders.add(new Order(id, word(), random.nextBoolean(), words(8) + " <é> & \"more\"", lines));
        }
        return orders;
    }
}
