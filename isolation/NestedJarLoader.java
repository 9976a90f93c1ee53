package jdk.internal.loader;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.BitSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import jdk.internal.access.SharedSecrets;
import jdk.internal.util.ArraysSupport;
import jdk.internal.vm.annotation.Hidden;

/**
 * An element of a URLClassLoader's path that only its own protocol handler can read. The JDK opens a connection to each
 * such element for each name. For a JAR within a Spring Boot JAR, this one first asks a Bloom filter of that JAR's
 * names. Whatever may be there, and any name, URL or JAR that is unusual, is left to the handler.
 */
final class NestedJarLoader extends URLClassPath$Loader {
    private static final int BITS_PER_NAME = 16, MOST_DIRECTORY_BYTES = 1 << 22;
    private static final int END_RECORD = 0x06054b50, END_BYTES = 22, ENTRY_RECORD = 0x02014b50, ENTRY_BYTES = 46;
    private static final byte[] VERSIONS = "META-INF/versions/".getBytes(StandardCharsets.US_ASCII);

    /** One name is asked of every element in turn. */
    private static String lastPlainName;

    private BitSet filter;
    private int bitCount;

    NestedJarLoader(URL base) {
        super(base);
        Object handler = SharedSecrets.getJavaNetURLAccess().getHandler(base);
        String file = base.getFile();
        boolean isNested = file.startsWith("nested:");
        int split = file.indexOf(isNested ? "/!" : "!/"), end = file.length() - 2;
        if (!handler.getClass().getName().startsWith("org.springframework.boot.loader.") || !file.endsWith(".jar!/")
                || !(isNested || file.startsWith("file:")) || split < 0 || file.indexOf('!') < split
                || file.indexOf('!', split + 2) != end)
            return;
        try (ZipFile outer = new ZipFile(new File(decode(file.substring(file.indexOf(':') + 1, split))))) {
            ZipEntry inner = outer.getEntry(decode(file.substring(split + 2, end)));
            if (inner != null && inner.getMethod() == ZipEntry.STORED && inner.getSize() >= END_BYTES)
                filter = readNames(outer, inner);
        } catch (IOException | URISyntaxException | RuntimeException unusual) {
            filter = null;
        }
    }

    private static String decode(String path) throws URISyntaxException {
        URI uri = new URI(path);
        if (!path.equals(uri.getRawPath()))
            throw new URISyntaxException(path, "not a path");
        return uri.getPath();
    }

    private static ByteBuffer readTail(ZipFile outer, ZipEntry inner, int count) throws IOException {
        byte[] bytes = new byte[count];
        try (InputStream in = outer.getInputStream(inner)) {
            in.skipNBytes(inner.getSize() - count);
            return ByteBuffer.wrap(bytes, 0, in.readNBytes(bytes, 0, count)).order(ByteOrder.LITTLE_ENDIAN);
        }
    }

    /** The central directory of a JAR that has no comment and no ZIP64 records (APPNOTE.TXT 4.3.12 and 4.3.16). */
    private BitSet readNames(ZipFile outer, ZipEntry inner) throws IOException {
        ByteBuffer end = readTail(outer, inner, END_BYTES);
        int count = end.getChar(10), bytes = end.getInt(12), at = 0;
        if (end.getInt(0) != END_RECORD || bytes < 0 || bytes > MOST_DIRECTORY_BYTES
                || (long) end.getInt(16) + bytes + END_BYTES != inner.getSize())
            throw new ZipException();
        ByteBuffer directory = readTail(outer, inner, bytes + END_BYTES);
        bitCount = Integer.highestOneBit(2 * BITS_PER_NAME * count + 1);
        BitSet names = new BitSet(bitCount);
        for (; count > 0 && directory.getInt(at) == ENTRY_RECORD; count--) {
            int start = at + ENTRY_BYTES, stop = start + directory.getChar(at + 28);
            add(names, directory.array(), start, stop);
            at = stop + directory.getChar(at + 30) + directory.getChar(at + 32);
        }
        if (count > 0 || at != bytes)
            throw new ZipException();
        return names;
    }

    /** A folder is also found without its slash, and an entry for one release of Java without its prefix. */
    private void add(BitSet names, byte[] text, int start, int stop) {
        if (stop > start && text[stop - 1] == '/')
            stop--;
        addExactly(names, text, start, stop);
        int rest = start + VERSIONS.length;
        if (rest > stop || !Arrays.equals(text, start, rest, VERSIONS, 0, VERSIONS.length))
            return;
        while (rest < stop && text[rest++] != '/')
            continue;
        addExactly(names, text, rest, stop);
    }

    private void addExactly(BitSet names, byte[] text, int start, int stop) {
        int hash = ArraysSupport.hashCodeOfUnsigned(text, start, stop - start, 0);
        names.set(bitFor(hash, 0));
        names.set(bitFor(hash, 1));
    }

    private int bitFor(int hash, int which) {
        return (int) (hash * 0x9e3779b97f4a7c15L >>> 22 + 21 * which) & bitCount - 1;
    }

    /** Whether the name stands for itself in a URL: nothing in it is escaped, and no segment is empty or dots. */
    private static boolean isPlain(String name) {
        char previous = '/';
        for (int i = 0; i < name.length(); previous = name.charAt(i++)) {
            char letter = name.charAt(i);
            boolean isInWord = letter < 0x80 && (Character.isLetterOrDigit(letter) || "$_-".indexOf(letter) >= 0);
            if (!isInWord && (previous == '/' || (letter != '/' && letter != '.')))
                return false;
        }
        if (previous != '/')
            lastPlainName = name;
        return previous != '/';
    }

    private boolean surelyLacks(String name) {
        if (filter == null || name == null)
            return false;
        int hash = name.hashCode();
        return !(filter.get(bitFor(hash, 0)) && filter.get(bitFor(hash, 1))) && (name == lastPlainName || isPlain(name));
    }

    @Hidden
    @Override
    URL findResource(String name) {
        return surelyLacks(name) ? null : super.findResource(name);
    }

    @Hidden
    @Override
    Resource getResource(String name) {
        return surelyLacks(name) ? null : super.getResource(name);
    }
}

/** For javac, which would not allow a subclass of the JDK's private class. Its class file is not used. */
abstract class URLClassPath$Loader {
    URLClassPath$Loader(URL base) {}

    native URL findResource(String name);

    native Resource getResource(String name);
}
