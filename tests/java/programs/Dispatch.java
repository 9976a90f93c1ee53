import java.util.function.IntSupplier;

/** Virtual, interface, default, super and private calls; fields of every type; call sites that meet new classes. */
public class Dispatch {
    interface Named {
        default int id() {
            return secret() + 1;
        }

        private int secret() {
            return 10;
        }
    }

    interface Renamed extends Named {
        @Override
        default int id() {
            return Named.super.id() + 100;
        }
    }

    abstract static class Base implements Named {
        int field = 1;

        int size() {
            return 1;
        }

        Object self() {
            return this;
        }
    }

    static class First extends Base {}

    static class Second extends Base implements Renamed {
        int field = 2;

        @Override
        int size() {
            return super.size() + field + super.field;
        }

        @Override
        Second self() {
            return this;
        }
    }

    static class Third extends Second {
        @Override
        public int id() {
            return super.id() + 1000;
        }
    }

    static class Fields implements Cloneable {
        static byte staticByte;
        static volatile long staticLong;
        boolean z;
        byte b;
        char c;
        short s;
        int i;
        volatile long j;
        float f;
        double d;
        Object next;

        Fields step() throws CloneNotSupportedException {
            Fields copy = (Fields) clone();
            copy.z = !z; copy.b += 77; copy.c += 7777; copy.s -= 7777; copy.i += b * s; copy.j += i + c;
            copy.f += 0.25f; copy.d -= f; copy.next = copy;
            staticLong += staticByte -= 3;
            return copy;
        }
    }

    static int call(Base base) {
        Named named = base;
        return base.size() + named.id() + base.field + (base.self() == base ? 0 : 1);
    }

    static int often(IntSupplier supplier) {
        int first = supplier.getAsInt();
        for (int i = Check.rounds(30000); i > 0; i--) {
            Check.that(first == supplier.getAsInt());
        }
        return first;
    }

    public static void main(String[] args) throws Exception {
        Check.equal(13, often(() -> call(new First())));
        Check.equal(116, often(() -> call(new Second())));
        Check.equal(1116, often(() -> call(new Third())));
        Check.equal(1245, often(() -> call(new First()) + call(new Second()) + call(new Third())));
        Fields fields = new Fields();
        for (int i = Check.rounds(30000); i > 0; i--) {
            fields = fields.step();
        }
        Check.that(fields.next == fields);
        System.out.println(fields.z + " " + fields.b + " " + (int) fields.c + " " + fields.s + " " + fields.i + " "
                + fields.j + " " + fields.f + " " + fields.d + " " + Fields.staticLong);
        Check.fails(CloneNotSupportedException.class, () -> new Object() {
            Object copy() throws CloneNotSupportedException {
                return clone();
            }
        }.copy());
    }
}
