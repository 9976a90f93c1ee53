package jdk.internal.misc;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import jdk.internal.misc.ScopedMemoryAccess.Scoped;
import jdk.internal.vm.annotation.ForceInline;

/**
 * All of Vetted that does not repeat for each type of number. An access must lie within an array, be to a field that
 * VettedFields lists, or be to memory that VettedMemory lists; and it must not mix numbers with references.
 */
public abstract class VettedBase {
    static final Unsafe U = Unsafe.getUnsafe();
    private static final long BUFFER_ADDRESS = U.objectFieldOffset(Buffer.class, "address");
    /** sun.misc.Unsafe reads this flag of its own before every access. */
    private static final Class<?> CALLER = Class.forName(ModuleLayer.boot().findModule("jdk.unsupported").orElseThrow(),
            "sun.misc.Unsafe");
    private static final long HAS_WARNED = U.objectFieldOffset(CALLER, "memoryAccessWarned");

    VettedBase() {}

    // The checks

    private static SecurityException refusal(Object base, long offset) {
        String name = base == null ? "native memory" : base instanceof Class<?> type ? "the statics of " + type.getName()
                : "a " + base.getClass().getTypeName();
        return Internals.refusal("this Unsafe access at offset " + offset + " of " + name);
    }

    @ForceInline
    private static void checkRange(Object array, long offset, long bytes) {
        long start = Unsafe.ARRAY_BYTE_BASE_OFFSET, size;
        if (array instanceof byte[] plain) {
            size = plain.length;
        } else if (array instanceof Object[] || !array.getClass().isArray()) {
            throw refusal(array, offset);
        } else {
            boolean isWide = array instanceof long[] || array instanceof double[];
            int shift = isWide ? 3 : array instanceof int[] || array instanceof float[] ? 2 : array instanceof boolean[] ? 0 : 1;
            start = isWide ? Unsafe.ARRAY_LONG_BASE_OFFSET : start;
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
    static Object read(Object base, long offset, int bytes) {
        return number(base, offset, bytes, false, false);
    }

    @ForceInline
    static Object write(Object base, long offset, int bytes) {
        return number(base, offset, bytes, true, false);
    }

    /** An atomic access across cache lines can stall the whole machine. */
    @ForceInline
    static Object update(Object base, long offset, int bytes) {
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
            long position = offset - Unsafe.ARRAY_OBJECT_BASE_OFFSET;
            if (position >= 0 && position < (long) array.length * Unsafe.ARRAY_OBJECT_INDEX_SCALE
                    && (position & (Unsafe.ARRAY_OBJECT_INDEX_SCALE - 1)) == 0)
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

    // Booleans

    @ForceInline
    static Object writeBoolean(Object base, long offset) {
        return number(base, offset, 1, true, true);
    }

    @ForceInline
    static Object readFlag(Object base, long offset) {
        return base == CALLER && offset == HAS_WARNED ? null : read(base, offset, 1);
    }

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
        Reference.reachabilityFence(owner);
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
        Reference.reachabilityFence(read);
        Reference.reachabilityFence(written);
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
