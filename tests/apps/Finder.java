import java.io.InputStream;
import java.net.URL;
import java.util.Collections;

/** Prints what its class loader finds for each argument. */
public class Finder {
    public static void main(String[] names) throws Exception {
        for (String name : names) {
            System.out.print("> " + name.replaceAll("\\P{ASCII}", "?"));
            for (URL url : Collections.list(Finder.class.getClassLoader().getResources(name))) {
                System.out.print(" " + url.toString().replaceAll(".*BOOT-INF/", ""));
                try (InputStream in = url.openStream()) {
                    System.out.print("=" + new String(in.readAllBytes()));
                }
            }
            System.out.println();
        }
    }
}
