import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs one JUnit class, and throws if any of its tests failed. */
public class RunJunit {
    public static void main(String[] args) throws Exception {
        var seen = new SummaryGeneratingListener();
        var tests = DiscoverySelectors.selectClass(Class.forName(args[0]));
        LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request().selectors(tests).build(), seen);
        for (var bad : seen.getSummary().getFailures()) {
            throw new AssertionError(bad.getTestIdentifier().getDisplayName(), bad.getException());
        }
        if (seen.getSummary().getTestsSucceededCount() == 0) {
            throw new AssertionError("no test ran");
        }
    }
}
