import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** A graph that is rewired while it ages keeps its contents and hashes; a full heap throws and recovers. */
// options: -Xmx32m
public class Collector {
    static final class Node {
        final int id;
        final int hash;
        final long[] payload;
        Node next;
        int nextId;

        Node(int id) {
            this.id = id;
            hash = id % 3 == 0 ? hashCode() : 0;
            payload = new long[1 + id % 40];
            payload[payload.length - 1] = id;
        }

        void check() {
            Check.that(payload[payload.length - 1] == id && (hash == 0 || hash == hashCode()));
            Check.that(next == null || next.id == nextId);
        }
    }

    /** So few die that a full collection need not close the gaps. Then all others do, and new ones fill them. */
    static void nearlyAllLive() {
        Node[] nodes = new Node[2000 + Check.rounds(30_000)];
        for (int stride : new int[] {1, 500, 301, 2, 1}) {
            for (int i = 0; i < nodes.length; i += stride)
                nodes[i] = new Node(i);
            System.gc();
            for (int i = 0; i < nodes.length; i++) {
                nodes[i].check();
                Check.equal(i, nodes[i].id);
            }
        }
    }

    public static void main(String[] args) {
        nearlyAllLive();
        Node[] table = new Node[Check.rounds(20000)];
        Random random = new Random(1);
        for (int id = 0, end = Check.rounds(600_000); id < end; id++) {
            Node node = new Node(id);
            Node old = table[random.nextInt(table.length)];
            if (old != null && id % 2 == 0) {
                old.check();
                old.next = node;
                old.nextId = id;
            } else {
                table[random.nextInt(table.length)] = node;
            }
            if (id % 100_000 == 0) {
                table = table.clone();
            }
        }
        System.gc();
        long sum = 0;
        for (Node node : table) {
            if (node != null) {
                node.check();
                sum += node.id;
            }
        }
        System.out.println(sum);

        for (int i = 0; i < 3; i++) {
            Check.failsAlike(OutOfMemoryError.class, () -> {
                List<byte[]> hoard = new ArrayList<>();
                while (true) {
                    hoard.add(new byte[300_000]);
                }
            });
        }
        Node chain = null;
        for (int i = Check.rounds(40_000); i > 0; i--) {
            Node link = new Node(40 * i);
            link.next = chain;
            link.nextId = chain == null ? 0 : chain.id;
            chain = link;
        }
        System.gc();
        for (; chain != null; chain = chain.next) {
            chain.check();
        }
    }
}
