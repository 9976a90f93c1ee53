package jdk.internal.misc;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import jdk.internal.misc.ScopedMemoryAccess.Scoped;
import jdk.internal.vm.annotation.ForceInline;

/**
 * Stands between sun.misc.Unsafe and the JDK's own. An access must lie within an array, be to a field that
 * VettedFields lists, or be to memory that VettedMemory lists; and it must not mix numbers with references.
 */
public final class Vetted {
    private static final Unsafe U = Unsafe.getUnsafe();
    private static final long BUFFER_ADDRESS = U.objectFieldOffset(Buffer.class, "address");
    /** sun.misc.Unsafe reads this flag of its own before every access. */
    private static final Class<?> CALLER = Class.forName(ModuleLayer.boot().findModule("jdk.unsupported").orElseThrow(),
            "sun.misc.Unsafe");
    private static final long HAS_WARNED = U.objectFieldOffset(CALLER, "memoryAccessWarned");

    public static final long ARRAY_BOOLEAN_BASE_OFFSET = Unsafe.ARRAY_BOOLEAN_BASE_OFFSET;
    public static final long ARRAY_BYTE_BASE_OFFSET = Unsafe.ARRAY_BYTE_BASE_OFFSET;
    public static final long ARRAY_SHORT_BASE_OFFSET = Unsafe.ARRAY_SHORT_BASE_OFFSET;
    public static final long ARRAY_CHAR_BASE_OFFSET = Unsafe.ARRAY_CHAR_BASE_OFFSET;
    public static final long ARRAY_INT_BASE_OFFSET = Unsafe.ARRAY_INT_BASE_OFFSET;
    public static final long ARRAY_LONG_BASE_OFFSET = Unsafe.ARRAY_LONG_BASE_OFFSET;
    public static final long ARRAY_FLOAT_BASE_OFFSET = Unsafe.ARRAY_FLOAT_BASE_OFFSET;
    public static final long ARRAY_DOUBLE_BASE_OFFSET = Unsafe.ARRAY_DOUBLE_BASE_OFFSET;
    public static final long ARRAY_OBJECT_BASE_OFFSET = Unsafe.ARRAY_OBJECT_BASE_OFFSET;
    public static final int ARRAY_BOOLEAN_INDEX_SCALE = Unsafe.ARRAY_BOOLEAN_INDEX_SCALE;
    public static final int ARRAY_BYTE_INDEX_SCALE = Unsafe.ARRAY_BYTE_INDEX_SCALE;
    public static final int ARRAY_SHORT_INDEX_SCALE = Unsafe.ARRAY_SHORT_INDEX_SCALE;
    public static final int ARRAY_CHAR_INDEX_SCALE = Unsafe.ARRAY_CHAR_INDEX_SCALE;
    public static final int ARRAY_INT_INDEX_SCALE = Unsafe.ARRAY_INT_INDEX_SCALE;
    public static final int ARRAY_LONG_INDEX_SCALE = Unsafe.ARRAY_LONG_INDEX_SCALE;
    public static final int ARRAY_FLOAT_INDEX_SCALE = Unsafe.ARRAY_FLOAT_INDEX_SCALE;
    public static final int ARRAY_DOUBLE_INDEX_SCALE = Unsafe.ARRAY_DOUBLE_INDEX_SCALE;
    public static final int ARRAY_OBJECT_INDEX_SCALE = Unsafe.ARRAY_OBJECT_INDEX_SCALE;

    private Vetted() {}

    public static Vetted getUnsafe() {
        return new Vetted();
    }

    // The checks

    private static SecurityException refusal(Object base, long offset) {
        String name = base == null ? "native memory" : base instanceof Class<?> type ? "the statics of " + type.getName()
                : "a " + base.getClass().getTypeName();
        return Internals.refusal("this Unsafe access at offset " + offset + " of " + name);
    }

    @ForceInline
    private static void checkRange(Object array, long offset, long bytes) {
        long start = ARRAY_BYTE_BASE_OFFSET, size;
        if (array instanceof byte[] plain) {
            size = plain.length;
        } else if (array instanceof Object[] || !array.getClass().isArray()) {
            throw refusal(array, offset);
        } else {
            boolean isWide = array instanceof long[] || array instanceof double[];
            int shift = isWide ? 3 : array instanceof int[] || array instanceof float[] ? 2 : array instanceof boolean[] ? 0 : 1;
            start = isWide ? ARRAY_LONG_BASE_OFFSET : start;
            size = (long) Array.getLength(array) << shift;
        }
        if (offset < start || bytes > size - (offset - start))
            throw refusal(array, offset);
    }

    /** For an array or native memory. Returns what must stay reachable through the access. */
    @ForceInline
    private static Object bulk(Object base, long offset, long bytes, boolean writes) {
        if (Internals.GRANTED || bytes <= 0)
            return null;
        if (base == null)
            return VettedMemory.hold(offset, bytes, writes);
        checkRange(base, offset, bytes);
        return null;
    }

    @ForceInline
    private static Object number(Object base, long offset, int bytes, boolean writes, boolean isBoolean) {
        if (Internals.GRANTED || base == null || base instanceof byte[] || base.getClass().isArray())
            return bulk(base, offset, bytes, writes);
        VettedFields.Entry field = VettedFields.find(base, offset);
        if (field == null || field.bytes() < bytes
                || (writes && (!field.isWritable() || (field.type() == boolean.class && !isBoolean))))
            throw refusal(base, offset);
        if (offset == BUFFER_ADDRESS && base instanceof Buffer buffer)
            VettedMemory.admit(buffer);
        return null;
    }

    @ForceInline
    private static Object read(Object base, long offset, int bytes) {
        return number(base, offset, bytes, false, false);
    }

    @ForceInline
    private static Object write(Object base, long offset, int bytes) {
        return number(base, offset, bytes, true, false);
    }

    /** An atomic access across cache lines can stall the whole machine. */
    @ForceInline
    private static Object update(Object base, long offset, int bytes) {
        if (!Internals.GRANTED && (offset & (bytes - 1)) != 0)
            throw refusal(base, offset);
        return write(base, offset, bytes);
    }

    /** Returns `base`. */
    @ForceInline
    private static Object reference(Object base, long offset, boolean writes, Object value) {
        if (Internals.GRANTED)
            return base;
        Class<?> type = null;
        if (base instanceof Object[] array) {
            long position = offset - ARRAY_OBJECT_BASE_OFFSET;
            if (position >= 0 && position < (long) array.length * ARRAY_OBJECT_INDEX_SCALE
                    && (position & (ARRAY_OBJECT_INDEX_SCALE - 1)) == 0)
                type = array.getClass().getComponentType();
        } else if (base != null) {
            VettedFields.Entry field = VettedFields.find(base, offset);
            if (field != null && field.bytes() == 0 && (!writes || field.isWritable()))
                type = field.type();
        }
        if (type == null || (value != null && type != Object.class && !type.isInstance(value)))
            throw refusal(base, offset);
        return base;
    }

    // Each of these is given a check's result and then the access's, in the order in which they must happen.

    @ForceInline private static boolean keep(Object owner, boolean x) { keep(owner); return x; }
    @ForceInline private static int keep(Object owner, int x) { keep(owner); return x; }
    @ForceInline private static long keep(Object owner, long x) { keep(owner); return x; }
    @ForceInline private static float keep(Object owner, float x) { keep(owner); return x; }
    @ForceInline private static double keep(Object owner, double x) { keep(owner); return x; }
    @ForceInline private static void keep(Object owner) { Reference.reachabilityFence(owner); }

    // Numbers

    @ForceInline @Scoped public boolean getBoolean(Object o, long at) {
        return keep(read(o, at, 1), U.getBoolean(o, at));
    }
    @ForceInline @Scoped public boolean getBooleanVolatile(Object o, long at) {
        return keep(o == CALLER && at == HAS_WARNED ? null : read(o, at, 1), U.getBooleanVolatile(o, at));
    }
    @ForceInline @Scoped public void putBoolean(Object o, long at, boolean x) {
        Object k = number(o, at, 1, true, true); U.putBoolean(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putBooleanVolatile(Object o, long at, boolean x) {
        Object k = number(o, at, 1, true, true); U.putBooleanVolatile(o, at, x); keep(k);
    }

    @ForceInline @Scoped public byte getByte(Object o, long at) {
        return (byte) keep(read(o, at, 1), U.getByte(o, at));
    }
    @ForceInline @Scoped public byte getByteVolatile(Object o, long at) {
        return (byte) keep(read(o, at, 1), U.getByteVolatile(o, at));
    }
    @ForceInline @Scoped public void putByte(Object o, long at, byte x) {
        Object k = write(o, at, 1); U.putByte(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putByteVolatile(Object o, long at, byte x) {
        Object k = write(o, at, 1); U.putByteVolatile(o, at, x); keep(k);
    }
    @ForceInline public byte getByte(long at) { return getByte(null, at); }
    @ForceInline public void putByte(long at, byte x) { putByte(null, at, x); }

    @ForceInline @Scoped public short getShort(Object o, long at) {
        return (short) keep(read(o, at, 2), U.getShort(o, at));
    }
    @ForceInline @Scoped public short getShortVolatile(Object o, long at) {
        return (short) keep(read(o, at, 2), U.getShortVolatile(o, at));
    }
    @ForceInline @Scoped public void putShort(Object o, long at, short x) {
        Object k = write(o, at, 2); U.putShort(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putShortVolatile(Object o, long at, short x) {
        Object k = update(o, at, 2); U.putShortVolatile(o, at, x); keep(k);
    }
    @ForceInline public short getShort(long at) { return getShort(null, at); }
    @ForceInline public void putShort(long at, short x) { putShort(null, at, x); }

    @ForceInline @Scoped public char getChar(Object o, long at) {
        return (char) keep(read(o, at, 2), U.getChar(o, at));
    }
    @ForceInline @Scoped public char getCharVolatile(Object o, long at) {
        return (char) keep(read(o, at, 2), U.getCharVolatile(o, at));
    }
    @ForceInline @Scoped public void putChar(Object o, long at, char x) {
        Object k = write(o, at, 2); U.putChar(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putCharVolatile(Object o, long at, char x) {
        Object k = update(o, at, 2); U.putCharVolatile(o, at, x); keep(k);
    }
    @ForceInline public char getChar(long at) { return getChar(null, at); }
    @ForceInline public void putChar(long at, char x) { putChar(null, at, x); }

    @ForceInline @Scoped public int getInt(Object o, long at) { return keep(read(o, at, 4), U.getInt(o, at)); }
    @ForceInline @Scoped public int getIntVolatile(Object o, long at) {
        return keep(read(o, at, 4), U.getIntVolatile(o, at));
    }
    @ForceInline @Scoped public void putInt(Object o, long at, int x) {
        Object k = write(o, at, 4); U.putInt(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putIntVolatile(Object o, long at, int x) {
        Object k = update(o, at, 4); U.putIntVolatile(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putIntRelease(Object o, long at, int x) {
        Object k = write(o, at, 4); U.putIntRelease(o, at, x); keep(k);
    }
    @ForceInline public int getInt(long at) { return getInt(null, at); }
    @ForceInline public void putInt(long at, int x) { putInt(null, at, x); }
    @ForceInline @Scoped public boolean compareAndSetInt(Object o, long at, int old, int x) {
        return keep(update(o, at, 4), U.compareAndSetInt(o, at, old, x));
    }
    @ForceInline @Scoped public int getAndAddInt(Object o, long at, int x) {
        return keep(update(o, at, 4), U.getAndAddInt(o, at, x));
    }
    @ForceInline @Scoped public int getAndSetInt(Object o, long at, int x) {
        return keep(update(o, at, 4), U.getAndSetInt(o, at, x));
    }

    @ForceInline @Scoped public long getLong(Object o, long at) { return keep(read(o, at, 8), U.getLong(o, at)); }
    @ForceInline @Scoped public long getLongVolatile(Object o, long at) {
        return keep(read(o, at, 8), U.getLongVolatile(o, at));
    }
    @ForceInline @Scoped public void putLong(Object o, long at, long x) {
        Object k = write(o, at, 8); U.putLong(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putLongVolatile(Object o, long at, long x) {
        Object k = update(o, at, 8); U.putLongVolatile(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putLongRelease(Object o, long at, long x) {
        Object k = write(o, at, 8); U.putLongRelease(o, at, x); keep(k);
    }
    @ForceInline public long getLong(long at) { return getLong(null, at); }
    @ForceInline public void putLong(long at, long x) { putLong(null, at, x); }
    @ForceInline @Scoped public boolean compareAndSetLong(Object o, long at, long old, long x) {
        return keep(update(o, at, 8), U.compareAndSetLong(o, at, old, x));
    }
    @ForceInline @Scoped public long getAndAddLong(Object o, long at, long x) {
        return keep(update(o, at, 8), U.getAndAddLong(o, at, x));
    }
    @ForceInline @Scoped public long getAndSetLong(Object o, long at, long x) {
        return keep(update(o, at, 8), U.getAndSetLong(o, at, x));
    }

    @ForceInline @Scoped public float getFloat(Object o, long at) { return keep(read(o, at, 4), U.getFloat(o, at)); }
    @ForceInline @Scoped public float getFloatVolatile(Object o, long at) {
        return keep(read(o, at, 4), U.getFloatVolatile(o, at));
    }
    @ForceInline @Scoped public void putFloat(Object o, long at, float x) {
        Object k = write(o, at, 4); U.putFloat(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putFloatVolatile(Object o, long at, float x) {
        Object k = update(o, at, 4); U.putFloatVolatile(o, at, x); keep(k);
    }
    @ForceInline public float getFloat(long at) { return getFloat(null, at); }
    @ForceInline public void putFloat(long at, float x) { putFloat(null, at, x); }

    @ForceInline @Scoped public double getDouble(Object o, long at) { return keep(read(o, at, 8), U.getDouble(o, at)); }
    @ForceInline @Scoped public double getDoubleVolatile(Object o, long at) {
        return keep(read(o, at, 8), U.getDoubleVolatile(o, at));
    }
    @ForceInline @Scoped public void putDouble(Object o, long at, double x) {
        Object k = write(o, at, 8); U.putDouble(o, at, x); keep(k);
    }
    @ForceInline @Scoped public void putDoubleVolatile(Object o, long at, double x) {
        Object k = update(o, at, 8); U.putDoubleVolatile(o, at, x); keep(k);
    }
    @ForceInline public double getDouble(long at) { return getDouble(null, at); }
    @ForceInline public void putDouble(long at, double x) { putDouble(null, at, x); }

    @ForceInline public long getAddress(long at) { return getLong(null, at); }
    @ForceInline public void putAddress(long at, long x) { putLong(null, at, x); }

    public boolean compareAndSetBoolean(Object o, long at, boolean old, boolean x) {
        if (o != CALLER || at != HAS_WARNED)
            throw refusal(o, at);
        return U.compareAndSetBoolean(o, at, old, x);
    }

    // References

    @ForceInline public Object getReference(Object o, long at) {
        return U.getReference(reference(o, at, false, null), at);
    }
    @ForceInline public Object getReferenceVolatile(Object o, long at) {
        return U.getReferenceVolatile(reference(o, at, false, null), at);
    }
    @ForceInline public void putReference(Object o, long at, Object x) {
        U.putReference(reference(o, at, true, x), at, x);
    }
    @ForceInline public void putReferenceVolatile(Object o, long at, Object x) {
        U.putReferenceVolatile(reference(o, at, true, x), at, x);
    }
    @ForceInline public void putReferenceRelease(Object o, long at, Object x) {
        U.putReferenceRelease(reference(o, at, true, x), at, x);
    }
    @ForceInline public Object getAndSetReference(Object o, long at, Object x) {
        return U.getAndSetReference(reference(o, at, true, x), at, x);
    }
    @ForceInline public boolean compareAndSetReference(Object o, long at, Object old, Object x) {
        return U.compareAndSetReference(reference(o, at, true, x), at, old, x);
    }

    // Native memory

    public long allocateMemory(long bytes) {
        return Internals.GRANTED ? U.allocateMemory(bytes) : VettedMemory.allocate(bytes);
    }

    public long reallocateMemory(long address, long bytes) {
        if (Internals.GRANTED)
            return U.reallocateMemory(address, bytes);
        long kept = address == 0 ? 0 : Math.min(VettedMemory.sizeOf(address), bytes), moved = allocateMemory(bytes);
        copyMemory(address, moved, kept);
        freeMemory(address);
        return moved;
    }

    public void freeMemory(long address) {
        if (Internals.GRANTED)
            U.freeMemory(address);
        else
            VettedMemory.free(address);
    }

    /** Without the grant the collector frees the buffer, which until then can still be used. */
    public void invokeCleaner(ByteBuffer buffer) {
        if (Internals.GRANTED)
            U.invokeCleaner(buffer);
    }

    @ForceInline
    @Scoped
    public void setMemory(Object o, long at, long bytes, byte x) {
        Object owner = bulk(o, at, bytes, true);
        U.setMemory(o, at, bytes, x);
        keep(owner);
    }

    @ForceInline
    @Scoped
    public void copyMemory(Object source, long from, Object target, long to, long bytes) {
        if (!Internals.GRANTED && source == null && target == null && bytes > 0) {
            VettedMemory.copy(from, to, bytes);
            return;
        }
        Object read = bulk(source, from, bytes, false), written = bulk(target, to, bytes, true);
        U.copyMemory(source, from, target, to, bytes);
        keep(read);
        keep(written);
    }

    public void setMemory(long at, long bytes, byte x) { setMemory(null, at, bytes, x); }
    public void copyMemory(long from, long to, long bytes) { copyMemory(null, from, null, to, bytes); }

    // The rest

    private static long admit(Field field, long offset) {
        return Internals.GRANTED ? offset : VettedFields.admit(field, offset);
    }

    public long objectFieldOffset(Field field) { return admit(field, U.objectFieldOffset(field)); }
    public long staticFieldOffset(Field field) { return admit(field, U.staticFieldOffset(field)); }
    public Object staticFieldBase(Field field) { return U.staticFieldBase(field); }

    public Object allocateInstance(Class<?> type) throws InstantiationException {
        Internals.checkUnconstructed(type);
        return U.allocateInstance(type);
    }

    public long arrayBaseOffset(Class<?> type) { return U.arrayBaseOffset(type); }
    public int arrayIndexScale(Class<?> type) { return U.arrayIndexScale(type); }
    public int addressSize() { return U.addressSize(); }
    public int pageSize() { return U.pageSize(); }
    public int getLoadAverage(double[] averages, int count) { return U.getLoadAverage(averages, count); }
    public void throwException(Throwable exception) { U.throwException(exception); }
    public void park(boolean isAbsolute, long time) { U.park(isAbsolute, time); }
    public void unpark(Object thread) { U.unpark(thread); }
    @ForceInline public void loadFence() { U.loadFence(); }
    @ForceInline public void storeFence() { U.storeFence(); }
    @ForceInline public void fullFence() { U.fullFence(); }
}
