import java.util.List;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;

/** Runs one TestNG class, and throws if any of its tests did not pass. */
public class RunTestng {
    @SuppressWarnings("deprecation")
    public static void main(String[] args) throws Exception {
        var testng = new TestNG(false);
        var seen = new TestListenerAdapter();
        testng.setTestClasses(new Class<?>[] {Class.forName(args[0])});
        testng.addListener((Object) seen);
        testng.run();
        for (var bad : List.of(seen.getConfigurationFailures(), seen.getFailedTests(), seen.getSkippedTests())) {
            for (ITestResult result : bad) {
                throw new AssertionError(result.getName(), result.getThrowable());
            }
        }
        if (seen.getPassedTests().isEmpty()) {
            throw new AssertionError("no test ran");
        }
    }
}
