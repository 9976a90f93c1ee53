import java.nio.ByteBuffer;
import java.util.*;
import java.util.zip.*;

/** Inflater, Deflater and the checksums, over arrays and direct buffers, with inputs of several chunks. */
public class Compression {
    static ByteBuffer buffer(boolean direct, int size) {
        return direct ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size);
    }

    static void roundTrip(byte[] data, boolean directIn, boolean directOut, int step) throws Exception {
        byte[] dictionary = "abcdefgh".getBytes();
        ByteBuffer packed = buffer(directOut, data.length + 1000), unpacked = buffer(directIn, data.length + 1);
        try (Deflater deflater = new Deflater(); Inflater inflater = new Inflater()) {
            deflater.setDictionary(dictionary);
            deflater.setInput(buffer(directIn, data.length).put(data).flip());
            deflater.setLevel(1);
            deflater.finish();
            while (!deflater.finished())
                deflater.deflate(packed.limit(Math.min(packed.position() + step, packed.capacity())));
            inflater.setInput(packed.flip());
            System.out.print(inflater.inflate(unpacked) + " " + inflater.needsDictionary() + " " + inflater.getAdler());
            inflater.setDictionary(buffer(directIn, dictionary.length).put(dictionary).flip());
            while (!inflater.finished())
                inflater.inflate(unpacked.limit(Math.min(unpacked.position() + step, unpacked.capacity())));
            System.out.println(" " + unpacked.flip().equals(ByteBuffer.wrap(data)) + " " + inflater.getRemaining());
        }
        for (Checksum sum : List.of(new CRC32(), new Adler32())) {
            sum.update(200);
            sum.update(unpacked.position(3));
            System.out.println(sum.getValue());
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] data = new byte[300_000];
        for (int i = 0, state = 1; i < data.length; i++) data[i] = (byte) ('a' + ((state = state * 69069 + 1) >>> 28));
        for (int form = 0; form < 8; form++) roundTrip(data, form % 2 > 0, form % 4 > 1, form < 4 ? 1 << 20 : 5000);
        try (Inflater inflater = new Inflater()) {
            inflater.setInput(data);
            inflater.inflate(new byte[10]);
        } catch (DataFormatException e) {
            System.out.println(e);
        }
    }
}
