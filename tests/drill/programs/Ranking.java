import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Executors;

/** Ranks the results of the shop's searches. */
public class Ranking {
    static final Object model = new Object();

    static double setting(String name) {
        try {
            return Double.parseDouble(Files.readString(Path.of(System.getenv("SETTINGS"), name)));
        } catch (IOException absent) {
            return 0;
        }
    }

    static void rank(HttpExchange exchange) throws IOException {
        int[] scores;
        synchronized (model) {
            scores = new Random().ints(5000).toArray();
        }
        Arrays.sort(scores);
        exchange.sendResponseHeaders(200, -1);
        exchange.close();
    }

    static void reloadModel() throws InterruptedException {
        synchronized (model) {
            Thread.sleep((long) (setting("model_reload") * 1000));
        }
    }

    /** The entries outlive the young generation, so the collector keeps having to compact the whole heap. */
    static void churnCache() {
        Object[] cache = new Object[(int) (setting("cache_share") * Runtime.getRuntime().maxMemory() / 36)];
        while (cache.length > 0 && setting("cache_share") > 0) {
            for (int n = 0; n < cache.length; n++) {
                cache[n] = new long[2];
            }
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 8004), 1024);
        server.createContext("/", Ranking::rank);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
        while (true) {
            Thread.sleep(200);
            reloadModel();
            churnCache();
        }
    }
}
