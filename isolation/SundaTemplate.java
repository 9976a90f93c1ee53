package java.lang;

import java.io.*;
import java.lang.invoke.*;
import java.net.URI;
import java.nio.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.security.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.time.zone.ZoneRulesProvider;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.*;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import java.util.stream.*;
import jdk.internal.loader.*;
import jdk.internal.misc.TerminatingThreadLocal;
import jdk.internal.misc.Unsafe;
import jdk.internal.misc.VM;
import jdk.internal.util.StaticProperty;

/** The Java half of template.c. It is embedded as one class file, so it can have no nested class. */
final class SundaTemplate {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final long SAVED_PROPERTIES = staticOffset(VM.class, "savedProps");
    private static final long DIRECT_MEMORY = staticOffset(VM.class, "directMemory");
    private static final Class<?> BITS = Class.forName(Object.class.getModule(), "java.nio.Bits");
    private static final long BITS_MEMORY = staticOffset(BITS, "MAX_MEMORY");
    private static final long PROCESSORS = staticOffset(ConcurrentHashMap.class, "NCPU");
    private static final long CLASS_PATH = UNSAFE.objectFieldOffset(BuiltinClassLoader.class, "ucp");
    private static final Object IO = UNSAFE.getReference(File.class, staticOffset(File.class, "FS"));
    private static final long IO_DIRECTORY = UNSAFE.objectFieldOffset(IO.getClass(), "userDir");
    private static final Object NIO = FileSystems.getDefault();
    private static final Class<?> NIO_CLASS = NIO.getClass().getSuperclass();
    private static final long NIO_DIRECTORY = UNSAFE.objectFieldOffset(NIO_CLASS, "defaultDirectory");
    private static final long NIO_RESOLVES =
            UNSAFE.objectFieldOffset(NIO_CLASS, "needToResolveAgainstDefaultDirectory");

    private volatile int sample;

    private static long staticOffset(Class<?> holder, String name) {
        try {
            return UNSAFE.staticFieldOffset(holder.getDeclaredField(name));
        } catch (NoSuchFieldException e) {
            throw new InternalError(e);
        }
    }

    @SuppressWarnings("unchecked")
    private static Map<String, String> savedProperties() {
        return (Map<String, String>) UNSAFE.getReference(VM.class, SAVED_PROPERTIES);
    }

    /** Names and values in turn. */
    static String[] properties() {
        return savedProperties().entrySet().stream()
                .flatMap(entry -> Stream.of(entry.getKey(), entry.getValue())).toArray(String[]::new);
    }

    static void setProperty(String name, String value) {
        savedProperties().put(name, value);
        if (!name.equals("sun.nio.MaxDirectMemorySize"))
            System.getProperties().put(name, value);
    }

    /** Gives a copy what the template took from its own properties and limits. StaticProperty is already renewed. */
    static void renew() {
        String direct = savedProperties().getOrDefault("sun.nio.MaxDirectMemorySize", "");
        Runtime runtime = Runtime.getRuntime();
        UNSAFE.putLong(VM.class, DIRECT_MEMORY, direct.isEmpty() ? runtime.maxMemory() : Long.parseLong(direct));
        UNSAFE.putLong(BITS, BITS_MEMORY, VM.maxDirectMemory());
        UNSAFE.putInt(ConcurrentHashMap.class, PROCESSORS, runtime.availableProcessors());
        String directory = StaticProperty.userDir();
        UNSAFE.putReference(IO, IO_DIRECTORY, directory);
        UNSAFE.putReference(NIO, NIO_DIRECTORY, directory.getBytes(StandardCharsets.UTF_8));
        UNSAFE.putBoolean(NIO, NIO_RESOLVES, false);
        String[] jars = System.getProperty("java.class.path").split(File.pathSeparator);
        URLClassPath path = new URLClassPath(new java.net.URL[0]);
        for (String jar : jars)
            path.addFile(jar);
        UNSAFE.putReference(ClassLoaders.appClassLoader(), CLASS_PATH, path);
    }

    /** The template has the JDK's own time zones. An app's come before its main method, not at their first use. */
    static void addZones() {
        URLClassPath path = (URLClassPath) UNSAFE.getReference(ClassLoaders.appClassLoader(), CLASS_PATH);
        if (path.findResource("META-INF/services/java.time.zone.ZoneRulesProvider") != null)
            ServiceLoader.load(ZoneRulesProvider.class, ClassLoaders.appClassLoader())
                    .forEach(ZoneRulesProvider::registerProvider);
    }

    /**
     * Runs what nearly every app needs, so that its classes are initialised and its call sites linked. It must reach
     * no initialiser that reads a property which apps are apt to set at the start of main, as those of networking,
     * logging and security do.
     */
    static void warm() throws Throwable {
        warmCallSites();
        warmHandles();
        warmCollections();
        warmText();
        warmReflection();
        warmTime();
        warmJars();
        warmModules();
        // The libraries' JNI_OnLoad settles facts for the whole process, so no app's options may bear on it.
        BootLoader.loadLibrary("net");
        BootLoader.loadLibrary("nio");
        for (String name : List.of("sun.launcher.LauncherHelper", "jdk.internal.misc.MethodFinder",
                "java.lang.Shutdown", "java.lang.ApplicationShutdownHooks", "java.lang.Package",
                "java.lang.Long$LongCache", "java.lang.Character$CharacterCache"))
            Class.forName(name);
        renew();

        // The thread's caches hold native buffers.
        TerminatingThreadLocal.threadTerminated();
        for (TerminatingThreadLocal<?> local : List.copyOf(TerminatingThreadLocal.REGISTRY.get()))
            local.remove();
        Thread.currentThread().clearReferences();
    }

    private static void warmCallSites() {
        String text = System.lineSeparator();
        int count = text.length();
        long wide = count;
        Object any = text;
        List<Supplier<Object>> sites = List.of(Object::new, text::trim, () -> "a" + text, () -> text + count,
                () -> "a" + count + "b", () -> any + "a" + wide, () -> text + "a" + text + "b" + text,
                () -> "a" + 1.5 * count + (char) count + (count > 0), () -> any + text + any + count + wide);
        sites.forEach(Supplier::get);
        IntBinaryOperator add = Integer::sum;
        Runnable run = () -> add.applyAsInt(count, count);
        run.run();
        Objects.requireNonNull(switch (any) {
            case String string when string.isEmpty() -> string;
            case Integer number -> number;
            default -> any;
        });
    }

    private static void warmHandles() throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        SundaTemplate object = SundaTemplate.class.getDeclaredConstructor().newInstance();
        MethodHandle equals =
                lookup.findVirtual(Object.class, "equals", MethodType.methodType(boolean.class, Object.class));
        equals.bindTo(object).invoke(object);
        MethodHandles.dropArguments(equals, 0, int.class).invokeWithArguments(1, object, object);
        VarHandle sample = lookup.findVarHandle(SundaTemplate.class, "sample", int.class);
        sample.compareAndSet(object, 0, 1);
        SundaTemplate.class.getDeclaredField("sample").get(object);
        Object.class.getMethod("equals", Object.class).invoke(object, object);
        String.class.getMethod("length").invoke("");
        Enum.valueOf(jdk.internal.util.OperatingSystem.class, "LINUX");
    }

    private static void warmCollections() throws InterruptedException {
        List<String> words = Stream.of("b", "a", "c").filter(word -> !word.isEmpty()).map(String::trim).sorted()
                .distinct().collect(Collectors.toList());
        words.sort(Comparator.comparing(String::length).thenComparing(Comparator.naturalOrder()));
        // These are serializable lambdas, which only their bootstrap method can link.
        words.sort(Comparator.comparingInt(String::length).thenComparingLong(String::length)
                .thenComparingDouble(String::length).thenComparing(String::trim, Comparator.reverseOrder()));
        Map.Entry.<String, String>comparingByKey().thenComparing(Map.Entry.comparingByValue());
        words.stream().collect(Collectors.groupingBy(String::length));
        words.stream().collect(Collectors.toMap(Function.identity(), String::length));
        words.stream().collect(Collectors.joining(","));
        words.stream().collect(Collectors.toSet()).stream().anyMatch(Objects::isNull);
        IntStream.range(0, 2).boxed().findFirst().orElseThrow();
        for (Collection<String> collection : List.<Collection<String>>of(new LinkedList<>(), new ArrayDeque<>(),
                new TreeSet<>(), new LinkedHashSet<>(), new PriorityQueue<>(), new Vector<>(),
                new CopyOnWriteArrayList<>(), new ConcurrentLinkedQueue<>(), new LinkedBlockingQueue<>(),
                ConcurrentHashMap.newKeySet())) {
            collection.addAll(words);
            List.copyOf(Collections.unmodifiableCollection(collection)).contains("a");
        }
        for (Map<Object, Object> map : List.<Map<Object, Object>>of(new WeakHashMap<>(), new IdentityHashMap<>(),
                new Hashtable<>(), new LinkedHashMap<>())) {
            map.computeIfAbsent(words, Objects::toString);
            Map.copyOf(Collections.synchronizedMap(map));
        }
        EnumSet.allOf(TimeUnit.class).forEach(unit -> unit.toNanos(new AtomicLong().incrementAndGet()));
        new AtomicReference<>().compareAndSet(null, new AtomicBoolean().getAndSet(true));
        new ReentrantReadWriteLock().readLock().tryLock();
        new CountDownLatch(0).await();
        new FutureTask<>(words::size).run();
    }

    private static void warmText() throws IOException {
        String text = String.format("%s %d %.2f%n", "\u00e9\u20ac", 1, 1.5);
        Pattern.compile("(\\w+)\\s*[a-z]|^.$").matcher(text).replaceAll("$1").split(",");
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (PrintStream out = new PrintStream(bytes, true, StandardCharsets.UTF_8)) {
            out.println(text.toUpperCase(Locale.ROOT) + Double.parseDouble("1.5"));
            new Throwable().printStackTrace(out);
        }
        new BufferedReader(new InputStreamReader(new ByteArrayInputStream(bytes.toByteArray()))).readLine();
        ByteBuffer.wrap(Base64.getEncoder().encode(bytes.toByteArray())).getLong();
        URI.create("http://localhost:1/a?b").resolve("c").toString();
    }

    private static void warmReflection() {
        Objects.requireNonNull(Runnable.class.getAnnotation(FunctionalInterface.class)).toString();
        for (java.lang.reflect.Method method : Map.class.getMethods())
            method.getGenericParameterTypes();
        HashMap.class.getGenericInterfaces()[0].getTypeName();
        ServiceLoader.load(ModuleLayer.boot(), java.nio.file.spi.FileSystemProvider.class).stream().count();
    }

    /** With fixed zones: the default one is the app's. */
    private static void warmTime() {
        OffsetDateTime time = Instant.EPOCH.plus(Duration.parse("PT1S")).atOffset(ZoneOffset.UTC);
        DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
        DateTimeFormatter.ofPattern("EEE, dd MMM yyyy HH:mm:ss.SSS XXX", Locale.US).format(time);
        java.text.MessageFormat.format("{0} {1}", "a", 1);
        for (Locale locale : List.of(Locale.US, Locale.ENGLISH, Locale.getDefault())) {
            for (String zone : List.of("GMT", "UTC", "Etc/UTC")) {
                DateTimeFormatter.ofPattern("EEE MMM zzz a", locale).withZone(ZoneId.of(zone)).format(time);
                TimeZone.getTimeZone(zone).getDisplayName(false, TimeZone.SHORT, locale);
                Calendar.getInstance(TimeZone.getTimeZone(zone), locale).getDisplayName(Calendar.MONTH, Calendar.SHORT, locale);
            }
            java.text.DateFormatSymbols.getInstance(locale);
            java.text.NumberFormat.getIntegerInstance(locale).format(1);
        }
        if (UNSAFE.getReference(TimeZone.class, staticOffset(TimeZone.class, "defaultTimeZone")) != null)
            throw new InternalError("the boot template has a default time zone");
    }

    /** Rehearsal loads classes through these two loaders, and may initialise nothing for them. */
    private static void warmModules() {
        for (String[] sample : new String[][] {{"java.sql", "java.sql.Wrapper"}, {"jdk.compiler", "com.sun.source.tree.Tree"}})
            ModuleLayer.boot().findModule(sample[0]).ifPresent(module -> Class.forName(module, sample[1]));
    }

    private static void warmJars() throws IOException {
        Path jar = Path.of(StaticProperty.javaHome(), "lib", "jrt-fs.jar");
        Files.readAttributes(jar, java.nio.file.attribute.BasicFileAttributes.class);
        try (JarFile file = new JarFile(jar.toString())) {
            file.getManifest().getMainAttributes().getValue("Main-Class");
        }
        URLClassPath path = new URLClassPath(new java.net.URL[] {jar.toUri().toURL()});
        Resource resource = path.getResource("jdk/internal/jrtfs/JrtFileSystemProvider.class");
        resource.getBytes();
        resource.getManifest();
        new ProtectionDomain(new CodeSource(resource.getCodeSourceURL(), resource.getCodeSigners()), new Permissions());
        path.closeLoaders();
        try (InputStream data = Object.class.getResourceAsStream("Object.class")) {
            new DataInputStream(data).readInt();
        }
        Properties properties = new Properties();
        properties.load(new StringReader("a=b"));
        properties.stringPropertyNames();
    }
}
