/** A NullPointerException says what was null, in HotSpot's words. */
public class NullMessages {
    static NullMessages absent;
    NullMessages next;
    long[][] table = new long[2][];
    int count;

    NullMessages find(String key, int[] where) {
        return null;
    }

    public static void main(String[] args) {
        NullMessages one = new NullMessages();
        NullMessages none = null;
        int index = 1;
        Check.Action[] actions = {
            () -> absent.count++,
            () -> one.next.next = one,
            () -> none.find("", null),
            () -> one.find("", null).toString(),
            () -> one.table[index][0] = 1,
            () -> one.count = one.table[0].length,
            () -> one.count = (int) one.table[1][0],
            () -> {
                synchronized (one.next) {
                    one.count++;
                }
            },
            () -> {
                throw new NullPointerException();
            },
        };
        for (Check.Action action : actions) {
            Check.failsAlike(NullPointerException.class, action);
        }
    }
}
