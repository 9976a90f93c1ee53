import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.zip.*;

/** A server remembers class files that were inflated and then defined. Every stream must still give what zlib gives. */
public class InflatedClasses {
    record Sample(String name, int size) {}

    static byte[] deflate(byte[] data) {
        try (Deflater deflater = new Deflater(Deflater.DEFAULT_COMPRESSION, true)) {
            deflater.setInput(data);
            deflater.finish();
            byte[] packed = new byte[data.length + 100];
            return Arrays.copyOf(packed, deflater.deflate(packed));
        }
    }

    static byte[] inflate(Inflater inflater, byte[] packed, int step) {
        ByteArrayOutputStream result = new ByteArrayOutputStream();
        inflater.setInput(packed);
        try {
            byte[] piece = new byte[step];
            for (int count; !inflater.finished() && (count = inflater.inflate(piece)) > 0;)
                result.write(piece, 0, count);
        } catch (DataFormatException e) {
            System.out.println(e);
        }
        System.out.println(result.size() + " " + Arrays.hashCode(result.toByteArray()) + " " + inflater.finished() + " "
                + inflater.getRemaining() + " " + inflater.getBytesRead() + " " + inflater.getBytesWritten());
        inflater.reset();
        return result.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        byte[] file = Check.classFile(Sample.class), packed = deflate(file);
        try (Inflater inflater = new Inflater(true); Inflater wrapped = new Inflater()) {
            for (int step : new int[] {1 << 16, 1 << 16, 100, 1}) {
                byte[] bytes = inflate(inflater, packed, step);
                Check.that(Arrays.equals(file, bytes));
                new ClassLoader() {
                    { defineClass(null, bytes, 0, bytes.length); }
                };
            }
            inflate(inflater, Arrays.copyOf(packed, packed.length + 7), 500);
            inflate(inflater, Arrays.copyOf(packed, packed.length / 2), 1 << 16);
            inflate(wrapped, packed, 1 << 16);
            for (int piece = 1; piece < packed.length; piece += 29) {
                var in = new InflaterInputStream(new ByteArrayInputStream(packed), inflater, piece);
                Check.that(Arrays.equals(file, 0, piece, in.readNBytes(piece), 0, piece));
                Check.that(Arrays.equals(Arrays.copyOfRange(file, piece, file.length), in.readAllBytes()));
                Check.equal((long) packed.length, inflater.getBytesRead());
                inflater.reset();
            }
            for (int at = 0; at < packed.length; at += 37) {
                byte[] damaged = packed.clone();
                damaged[at] ^= 0x10;
                inflate(inflater, damaged, 1 << 16);
            }
            inflater.setInput(packed);
            Check.equal(10, inflater.inflate(new byte[10]));
            inflater.reset();
            inflater.setDictionary(file);
            Check.that(Arrays.equals(file, inflate(inflater, packed, 64)));
        }
    }
}
