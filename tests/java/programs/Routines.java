// skip: stress-gc
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Library methods that compiled code leaves to C, on inputs of every length and alignment. */
public class Routines {
    interface Work {
        long run() throws Exception;
    }

    static final Random RANDOM = new Random(1);
    static final int ROUNDS = Boolean.getBoolean("small") ? 300 : 1500;

    static void repeat(String name, Work work) throws Exception {
        long sum = 0;
        for (int i = 0; i < ROUNDS; i++) {
            sum = sum * 31 + work.run();
        }
        System.out.println(name + " " + sum);
    }

    static byte[] bytes(int count) {
        byte[] bytes = new byte[count];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static byte[] message() {
        return bytes(RANDOM.nextInt(RANDOM.nextInt(8) == 0 ? 2500 : 200));
    }

    static long crypt(String name) throws Exception {
        boolean isAes = name.startsWith("AES"), hasTag = name.contains("GCM") || !isAes;
        var key = new SecretKeySpec(bytes(isAes ? 16 + 8 * RANDOM.nextInt(3) : 32), isAes ? "AES" : "ChaCha20");
        byte[] start = bytes(hasTag ? 12 : 16), plain = message();
        if (!hasTag && RANDOM.nextBoolean()) {
            Arrays.fill(start, RANDOM.nextInt(12), 15, (byte) -1); // the counter will carry
        }
        AlgorithmParameterSpec parameters = name.contains("GCM") ? new GCMParameterSpec(128, start)
                : name.contains("ECB") ? null : new IvParameterSpec(start);
        Cipher cipher = Cipher.getInstance(name);
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        byte[] secret = new byte[cipher.getOutputSize(plain.length)];
        int split = RANDOM.nextInt(plain.length + 1), done = cipher.update(plain, 0, split, secret);
        cipher.doFinal(plain, split, plain.length - split, secret, done);
        long hash = Arrays.hashCode(secret);
        cipher = Cipher.getInstance(name);
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        int length = cipher.doFinal(secret, 0, secret.length, secret, 0);
        return Arrays.equals(plain, 0, plain.length, secret, 0, length) ? hash : -1;
    }

    static long check(Checksum checksum) {
        byte[] data = message();
        int split = RANDOM.nextInt(data.length + 1);
        checksum.update(data, 0, split);
        checksum.update(data, split, data.length - split);
        return checksum.getValue();
    }

    static long code(Base64.Encoder encoder, Base64.Decoder decoder) {
        byte[] text = encoder.encode(message());
        long hash = Arrays.hashCode(text);
        if (text.length > 0 && RANDOM.nextInt(4) == 0) {
            text[RANDOM.nextInt(text.length)] = (byte) RANDOM.nextInt();
        }
        try {
            return hash + Arrays.hashCode(decoder.decode(text));
        } catch (IllegalArgumentException e) {
            return hash + e.getMessage().hashCode();
        }
    }

    static BigInteger number(int most) {
        int bits = 1 + RANDOM.nextInt(most);
        return RANDOM.nextInt(4) == 0 ? BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE) : new BigInteger(bits, RANDOM);
    }

    static String text(int most) {
        char[] letters = new char[RANDOM.nextInt(most)];
        String alphabet = RANDOM.nextBoolean() ? "aaaab" : RANDOM.nextBoolean() ? "aaaaaab\u00e9" : "aaaaaab\u6100\u0161";
        for (int i = 0; i < letters.length; i++) {
            letters[i] = alphabet.charAt(RANDOM.nextInt(alphabet.length()));
        }
        return new String(letters);
    }

    static long compareTexts() {
        String one = text(150), part = text(6), other = one.substring(0, RANDOM.nextInt(one.length() + 1)) + part;
        int from = RANDOM.nextInt(40) - 2;
        return Arrays.hashCode(new int[] {
            one.compareTo(other), one.equals(other) ? 1 : 0, one.indexOf(part), one.indexOf(part, from),
            one.indexOf('b', from), one.indexOf('\u0161', from), one.hashCode(), one.startsWith(other) ? 1 : 0,
            Arrays.hashCode(one.toCharArray()), Arrays.hashCode(one.getBytes(StandardCharsets.UTF_8)),
            Arrays.mismatch(one.toCharArray(), other.toCharArray()), Arrays.hashCode(one.chars().toArray()),
            Arrays.equals(one.getBytes(StandardCharsets.ISO_8859_1), other.getBytes(StandardCharsets.US_ASCII)) ? 1 : 0,
        });
    }

    static long moveBits() {
        long bits = RANDOM.nextLong(), mask = RANDOM.nextLong() | (RANDOM.nextBoolean() ? RANDOM.nextLong() : 0);
        return Arrays.hashCode(new long[] {
            Long.compress(bits, mask), Long.expand(bits, mask), Integer.compress((int) bits, (int) mask),
            Integer.expand((int) bits, (int) mask), Integer.compress((int) bits, -1), Integer.expand(-1, (int) mask),
        });
    }

    static long sort() {
        int spread = 1 + RANDOM.nextInt(RANDOM.nextBoolean() ? 5 : Integer.MAX_VALUE);
        int[] ints = RANDOM.ints(RANDOM.nextInt(RANDOM.nextInt(8) == 0 ? 1200 : 150), -spread, spread).toArray();
        if (RANDOM.nextInt(4) == 0) {
            Arrays.sort(ints, RANDOM.nextInt(1 + ints.length / 8), ints.length);
        }
        if (RANDOM.nextInt(8) == 0) {
            Arrays.setAll(ints, i -> ints[i] % 5 == 0 ? Integer.MIN_VALUE : ints[i] % 7 == 1 ? i : Integer.MAX_VALUE);
        }
        long[] longs = Arrays.stream(ints).mapToLong(x -> x > 0 ? Long.MAX_VALUE / x : Long.MIN_VALUE - x).toArray();
        double[] doubles = Arrays.stream(ints).mapToDouble(x -> x % 3 / (double) (x / 2)).toArray();
        float[] floats = new float[ints.length];
        for (int i = 0; i < floats.length; i++) {
            floats[i] = (float) doubles[i];
        }
        Arrays.sort(ints);
        Arrays.sort(longs);
        Arrays.sort(doubles);
        Arrays.sort(floats);
        return Arrays.deepHashCode(new Object[] {ints, longs, doubles, floats});
    }

    /** Near a multiple of the divisor, the rounded quotient can be one too great. */
    static long remainder() {
        double[] odd = {0, -0.0, Double.NaN, 1 / 0.0, Double.MIN_VALUE, Double.MAX_VALUE, -1};
        double divisor = RANDOM.nextInt(9) == 0 ? odd[RANDOM.nextInt(odd.length)]
                : Math.scalb(RANDOM.nextDouble(-1, 1), RANDOM.nextInt(8) == 0 ? -1050 : RANDOM.nextInt(-40, 40));
        double multiple = divisor * (RANDOM.nextLong() >> RANDOM.nextInt(64));
        long hash = 0;
        for (double dividend : new double[] {multiple, Math.nextUp(multiple), Math.nextDown(multiple),
                odd[RANDOM.nextInt(odd.length)], RANDOM.nextDouble(1e6)}) {
            hash = hash * 31 + Double.hashCode(dividend % divisor) + Float.hashCode((float) dividend % (float) divisor);
        }
        return hash;
    }

    static long copy() {
        String[] words = text(400).split("b");
        int from = RANDOM.nextInt(9) - 1, to = RANDOM.nextInt(RANDOM.nextBoolean() ? 12 : 400) - 1;
        try {
            Object[][] copies = {
                Arrays.copyOf(words, to), Arrays.copyOf(words, to, Object[].class), Arrays.copyOfRange(words, from, to),
            };
            return Arrays.deepHashCode(copies) + copies[0].getClass().getName().length() + copies[1].getClass().getName().hashCode();
        } catch (RuntimeException e) {
            return e.getClass().getName().hashCode();
        }
    }

    /** Counts the results that are more than an ulp from StrictMath's, or differ from the interpreter's. */
    static long strays(DoubleUnaryOperator fast, DoubleUnaryOperator strict) {
        double[] arguments = RANDOM.doubles(50, -20, 20).toArray();
        System.arraycopy(new double[] {0, -0.0, 1, -1, Double.NaN, 1 / 0.0, -1 / 0.0, 1e300}, 0, arguments, 0, 8);
        arguments[8] = 0x1.6ac5b262ca1ffp849; // the double nearest to a multiple of pi / 2
        double[] first = Arrays.stream(arguments).map(fast).toArray();
        long count = 0;
        for (int i = 0; i < 20 * ROUNDS; i++) {
            double result = fast.applyAsDouble(arguments[i % 50]), exact = strict.applyAsDouble(arguments[i % 50]);
            boolean isNear = Double.compare(result, exact) == 0 || Math.abs(result - exact) <= Math.ulp(exact);
            count += isNear && Double.compare(result, first[i % 50]) == 0 ? 0 : 1;
        }
        return count;
    }

    public static void main(String[] args) throws Exception {
        for (String name : new String[] {"MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512"}) {
            repeat(name, () -> Arrays.hashCode(MessageDigest.getInstance(name).digest(message())));
        }
        for (String mode : new String[] {"ECB/PKCS5Padding", "CBC/PKCS5Padding", "CTR/NoPadding", "GCM/NoPadding"}) {
            repeat(mode, () -> crypt("AES/" + mode));
        }
        repeat("ChaCha20", () -> crypt("ChaCha20-Poly1305"));
        repeat("CRC32", () -> check(new CRC32()));
        repeat("CRC32C", () -> check(new CRC32C()));
        repeat("Base64", () -> code(Base64.getEncoder(), Base64.getDecoder()));
        repeat("URL", () -> code(Base64.getUrlEncoder().withoutPadding(), Base64.getUrlDecoder()));
        repeat("MIME", () -> code(Base64.getMimeEncoder(), Base64.getMimeDecoder()));
        repeat("multiply", () -> number(9000).multiply(number(2000)).hashCode());
        repeat("square", () -> number(3000).pow(2).hashCode());
        repeat("modPow", () -> number(900).modPow(number(12), number(700).setBit(0)).hashCode());
        repeat("bits", Routines::moveBits);
        repeat("sort", Routines::sort);
        repeat("remainder", Routines::remainder);
        repeat("copy", Routines::copy);
        repeat("texts", Routines::compareTexts);
        System.out.println(strays(Math::sin, StrictMath::sin) + " " + strays(Math::cos, StrictMath::cos) + " "
                + strays(Math::tan, StrictMath::tan) + " " + strays(Math::exp, StrictMath::exp) + " "
                + strays(Math::log, StrictMath::log) + " " + strays(x -> Math.pow(x, 2), x -> StrictMath.pow(x, 2)) + " "
                + strays(x -> Math.pow(-1, x), x -> StrictMath.pow(-1, x)) + " "
                + strays(x -> Math.pow(x, -0.3), x -> StrictMath.pow(x, -0.3)));
    }
}
