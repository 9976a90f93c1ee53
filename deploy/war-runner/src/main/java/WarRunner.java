import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.catalina.startup.Tomcat;

/** Serves the WAR that is first on the class path, at the root path of PORT. */
public class WarRunner {
    public static void main(String[] args) throws Exception {
        Path war = Path.of(System.getProperty("java.class.path").split(File.pathSeparator)[0]).toAbsolutePath();
        Path base = Files.createTempDirectory("tomcat");
        Files.createDirectory(base.resolve("webapps")); // Tomcat unpacks the WAR there.

        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(base.toString());
        tomcat.setPort(Integer.parseInt(System.getenv().getOrDefault("PORT", "8080")));
        // An app counts as ready once it listens, so bind only after the WAR has started.
        tomcat.getConnector().setProperty("bindOnInit", "false");
        tomcat.enableNaming();
        tomcat.addWebapp("", war.toString());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(tomcat)));
        tomcat.start();
        tomcat.getServer().await();
    }

    private static void stop(Tomcat tomcat) {
        try {
            tomcat.stop();
        } catch (org.apache.catalina.LifecycleException e) {
            e.printStackTrace();
        }
    }
}
