import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.util.zip.Deflater;

/** Keeps 32 MiB in the heap, and drops several times the limit in objects that hold memory outside it. */
public class Litterer {
    static final byte[][] LIVE = new byte[512][1 << 16];
    static volatile Object sink;

    public static void main(String[] args) {
        for (int i = 0; i < 1000; i++) {
            sink = switch (args[0]) {
                case "buffers" -> ByteBuffer.allocateDirect(256 << 10);
                case "arenas" -> Arena.ofAuto().allocate(256 << 10);
                default -> new Deflater();
            };
        }
    }
}
