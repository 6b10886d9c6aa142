import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

/** Plays the scenes that are named, again and again, each in a thread of its name. */
public class Scenes {
    static final long ROUNDS = Long.getLong("rounds", Long.MAX_VALUE);
    public static volatile long sink;

    static native void nativeSpin();

    static native void callBack();

    public static long spin(int steps) {
        long total = 0;
        for (long step = 0; step < steps; step++) total = (total * 31 + step) % 1000003; // at: spin
        return total;
    }

    /** Repeats the work until a byte of input comes, or as often as the property `rounds` says. */
    static void hold(Runnable work) {
        try {
            System.out.println("held");
            for (long round = 0; round < ROUNDS && System.in.available() == 0; round++) work.run(); // at: hold
            System.in.read();
        } catch (IOException error) {
            throw new AssertionError(error);
        }
    }

    /** Lets the daemon get to know the files of the VM and the library. */
    static void starting() {
        System.loadLibrary("scenes");
        hold(Scenes::nativeSpin);
    }

    static class Shop {
        long price(int item) {
            return spin(200 + item); // at: price
        }

        void checkout() {
            for (int item = 0; item < 500; item++) sink += price(item); // at: checkout
        }
    }

    static void calls() {
        hold(new Shop()::checkout); // at: calls
    }

    /** Most of the time goes to entering and leaving methods, and to the stubs between. */
    static void dispatch() {
        IntUnaryOperator[] all = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};
        hold(() -> {
            int x = 0;
            for (int i = 0; i < 20000; i++) x = all[i & 3].applyAsInt(x);
            sink = x;
        });
    }

    static void copy(byte[] from, byte[] to) {
        System.arraycopy(from, 0, to, 0, from.length);
    }

    static void stubs() {
        byte[] from = new byte[1 << 16], to = new byte[1 << 16];
        hold(() -> {
            for (int i = 0; i < 200; i++) copy(from, to);
        });
    }

    static void calledBack() {
        sink += spin(20000);
    }

    static void jni() {
        hold(() -> nativeSpin());
        hold(() -> callBack());
    }

    static long descend(int depth) {
        return depth == 0 ? spin(100000) : descend(depth - 1) + 1;
    }

    static void deep() {
        hold(() -> sink += descend(300));
    }

    static int coins = 100;

    static class Till {
        long count() {
            return spin(coins);
        }
    }

    static class OtherTill extends Till {
        @Override
        long count() {
            return spin(coins) + 1;
        }
    }

    static Till till = new Till();
    static boolean replacing;

    /** Loading a subclass throws away the compiled code of countTill, whose frame is still there. */
    static void replaceTill() {
        try {
            till = (Till) Class.forName("Scenes$OtherTill").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
        hold(() -> sink += spin(100000));
    }

    static void closeTill(Runnable then) {
        then.run();
    }

    static void countTill(Runnable then) {
        for (int i = 0; i < 20; i++) sink += till.count();
        closeTill(then);
    }

    /** A call that has three targets is not inlined, so countTill's code does not depend on `replacing`. */
    static void recompiled() {
        Runnable[] thens = {() -> {}, () -> {}, () -> {
            if (replacing) replaceTill();
        }};
        Runnable work = () -> {
            for (Runnable then : thens) countTill(then);
        };
        hold(work);
        replacing = true;
        countTill(thens[2]);
        replacing = false;
        hold(work);
    }

    public static class Plugin000 implements Runnable {
        @Override
        public void run() {
            sink += spin(100000);
        }
    }

    static class Loader extends ClassLoader {
        Runnable load(int number) throws Exception {
            try (InputStream file = Scenes.class.getResourceAsStream("Scenes$Plugin000.class")) {
                byte[] code = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
                    .replace("Plugin000", "Plugin" + (100 + number)).getBytes(StandardCharsets.ISO_8859_1);
                return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
            }
        }
    }

    static void use(Runnable plugin, boolean holds) {
        if (holds) hold(plugin);
        else for (int round = 0; round < 20; round++) plugin.run();
    }

    static void even(Runnable plugin, boolean holds) {
        use(plugin, holds);
    }

    static void odd(Runnable plugin, boolean holds) {
        use(plugin, holds);
    }

    static WeakReference<Loader> plug(int number, boolean holds) throws Exception {
        Loader loader = new Loader();
        if (number % 2 == 0) even(loader.load(number), holds);
        else odd(loader.load(number), holds);
        return new WeakReference<>(loader);
    }

    /** Each class takes the place of an earlier one. Those that do not hold are gone sooner than a sample waits. */
    static void unloaded() throws Exception {
        for (int number = 0; number <= 20; number++) {
            WeakReference<Loader> loader = plug(number, number == 1 || number % 10 == 0);
            while (loader.get() != null) System.gc();
        }
    }

    static void waiting() throws Exception {
        System.in.read();
    }

    static int hoard() {
        return java.nio.ByteBuffer.allocateDirect(40 << 20).capacity();
    }

    static void hoarding() throws Exception {
        while (hoard() > 0) {
            System.gc();
            Thread.sleep(50);
        }
    }

    static void blocked() throws Exception {
        Thread napper = new Thread(() -> {
            while (true) java.util.concurrent.locks.LockSupport.park();
        });
        napper.setDaemon(true);
        napper.start();
        while (napper.getState() != Thread.State.WAITING) Thread.yield();
        System.out.println("held");
        waiting();
    }

    static void play(String scene) {
        try {
            switch (scene) {
                case "starting" -> starting();
                case "calls" -> calls(); // at: play
                case "dispatch" -> dispatch();
                case "stubs" -> stubs();
                case "jni" -> jni();
                case "deep" -> deep();
                case "recompiled" -> recompiled();
                case "unloaded" -> unloaded();
                case "hoarding" -> hoarding();
                default -> blocked();
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] scenes) throws Exception {
        for (int turn = 0; ; turn++) {
            String scene = scenes[turn % scenes.length];
            Thread thread = new Thread(() -> play(scene), scene);
            thread.start();
            thread.join();
        }
    }
}
