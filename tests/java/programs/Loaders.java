import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.module.*;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntSupplier;

/** Delegation, namespaces, runtime packages, loader constraints and hidden classes. */
public class Loaders {
    public static class Counter implements IntSupplier {
        static int count;

        @Override
        public int getAsInt() {
            return ++count;
        }
    }

    public static class Maker {
        public static Counter make() {
            return new Counter();
        }

        int local() {
            return 1;
        }

        public int callLocal() {
            return local();
        }
    }

    public static class User extends Maker implements Runnable {
        @Override
        int local() {
            return 2;
        }

        @Override
        public void run() {
            Maker.make().getAsInt();
        }
    }

    public static class Hidden {
        static String peek() {
            return secret + new Throwable().getStackTrace()[0].getMethodName();
        }
    }

    private static String secret = "seen from ";

    static Object create(Class<?> type) throws ReflectiveOperationException {
        return type.getConstructor().newInstance();
    }

    static void hiddenClasses() throws Throwable {
        byte[] file = Check.classFile(Hidden.class);
        var lookup = MethodHandles.lookup().defineHiddenClass(file, true, MethodHandles.Lookup.ClassOption.NESTMATE);
        Class<?> hidden = lookup.lookupClass();
        Check.that(hidden.isHidden() && hidden.getName().startsWith("Loaders$Hidden/"));
        Check.equal(Loaders.class, hidden.getNestHost());
        Check.fails(ClassNotFoundException.class, () -> Class.forName(hidden.getName()));
        var type = MethodType.methodType(String.class);
        Check.equal("seen from hiddenClasses", lookup.findStatic(hidden, "peek", type).invoke());
        var stranger = MethodHandles.lookup().defineHiddenClassWithClassData(file, List.of(5), true);
        Check.that(stranger.lookupClass() != hidden);
        Check.equal(5, MethodHandles.classDataAt(stranger, "_", int.class, 0));
        Check.fails(IllegalAccessError.class, () -> stranger.findStatic(stranger.lookupClass(), "peek", type).invoke());
    }

    static void secondBaseModule() {
        var base = new ModuleReference(ModuleDescriptor.newModule("java.base").exports("java.lang").build(), null) {
            @Override
            public ModuleReader open() {
                throw new UnsupportedOperationException();
            }
        };
        var finder = new ModuleFinder() {
            @Override
            public Optional<ModuleReference> find(String name) {
                return Optional.of(base);
            }

            @Override
            public Set<ModuleReference> findAll() {
                return Set.of(base);
            }
        };
        var graph = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("java.base"));
        Check.fails(LayerInstantiationException.class,
            () -> ModuleLayer.boot().defineModules(graph, _ -> new Check.Loader()));
    }

    public static void main(String[] args) throws Throwable {
        ClassLoader application = Loaders.class.getClassLoader();
        System.out.println(application.getName() + " " + application.getParent().getName());
        Check.equal(null, int[].class.getClassLoader());
        java.lang.reflect.Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (_, _, _) -> null);
        Check.that(!java.util.Arrays.asList(Package.getPackages()).contains(null));
        Check.equal(application.getParent(), java.sql.Date.class.getClassLoader());
        Check.failsAlike(ClassNotFoundException.class, () -> Class.forName("java/lang/String"));
        Check.failsAlike(ClassNotFoundException.class, () -> Class.forName("[Lno.Such;"));

        byte[] counter = Check.classFile(Counter.class);
        var loader = new Check.Loader();
        Class<?> copy = loader.define(counter);
        new Counter().getAsInt();
        Check.equal(1, ((IntSupplier) create(copy)).getAsInt());
        Check.equal(1, ((IntSupplier) create(new Check.Loader().define(counter))).getAsInt());
        Check.that(!(create(copy) instanceof Counter));
        Check.equal(copy.arrayType(), Class.forName("[LLoaders$Counter;", false, loader));
        Check.fails(LinkageError.class, () -> loader.define(counter));

        // A method of another runtime package is not overridden.
        Object user = create(loader.define(Check.classFile(User.class)));
        Check.equal(1, ((Maker) user).callLocal());
        Check.equal(2, new User().callLocal());
        // The two loaders disagree about Counter, which Maker.make returns.
        Check.that(Check.fails(LinkageError.class, ((Runnable) user)::run).getMessage().contains("loader constraint"));

        // A loader that has delegated a name cannot define it.
        var second = new Check.Loader();
        Check.equal(Counter.class, Class.forName("Loaders$Counter", false, second));
        Check.fails(LinkageError.class, () -> second.define(counter));

        Class<?> orphan = new ClassLoader(null) {
            final byte[] file = Check.classFile(Maker.class);
            final Class<?> defined = defineClass(null, file, 0, file.length);
        }.defined;
        Check.fails(NoClassDefFoundError.class, () -> orphan.getMethod("make"));
        hiddenClasses();
        secondBaseModule();
    }
}
