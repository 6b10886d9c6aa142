import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Compiles a part of java.base until it is killed, and says "held" after some seconds. */
public class Compile {
    static void compile(String[] arguments, long warm) {
        while (ToolProvider.getSystemJavaCompiler().run(null, null, java.io.OutputStream.nullOutputStream(), arguments) == 0) {
            if (System.nanoTime() < warm) continue;
            System.out.println("held");
            warm = Long.MAX_VALUE;
        }
    }

    public static void main(String[] words) throws Exception {
        Stream<String> options = Stream.of("-proc:none", "--patch-module", "java.base=" + words[0], "-d", words[0] + ".out");
        Stream<String> files = Files.walk(Path.of(words[0])).map(Path::toString).filter(name -> name.endsWith(".java"));
        String[] arguments = Stream.concat(options, files).toArray(String[]::new);
        long warm = System.nanoTime() + Long.parseLong(words[1]) * 1_000_000_000L;
        new Thread(() -> compile(arguments, warm), "compiling").start();
    }
}
