package jdk.internal.misc;

/** What the checked forms of Unsafe and ReflectionFactory have in common. */
public final class Internals {
    public static final boolean GRANTED = isGranted();

    private Internals() {}

    private static native boolean isGranted();

    public static SecurityException refusal(String action) {
        return new SecurityException(action + " is refused by the sandbox: the tenant needs the \"internals\" grant");
    }

    /** Without the grant there is no module path, so all of the boot layer is the JDK's. */
    public static boolean isOfJdk(Class<?> type) {
        return VM.isSystemDomainLoader(type.getClassLoader()) || type.getModule().getLayer() == ModuleLayer.boot();
    }

    /** The VM and the JDK's native code count on the constructors of the JDK's classes, but for a few plain ones. */
    public static void checkUnconstructed(Class<?> type) {
        if (GRANTED || type.isInterface() || type.isArray() || type.isPrimitive())
            return;
        Class<?> base = type;
        while (!isOfJdk(base))
            base = base.getSuperclass();
        boolean isPlain = base == Object.class || base == Number.class || base == Record.class
                || Throwable.class.isAssignableFrom(base) || base.getPackageName().equals("java.util");
        if (!isPlain || type.isHidden())
            throw refusal("making a " + type.getName() + " without its constructor");
    }
}
