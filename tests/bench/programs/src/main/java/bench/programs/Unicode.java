package bench.programs;

import bench.Program;
import bench.Samples;
import com.ibm.icu.text.BreakIterator;
import com.ibm.icu.text.Collator;
import com.ibm.icu.text.Normalizer2;
import com.ibm.icu.text.Transliterator;
import com.ibm.icu.util.ULocale;
import java.util.ArrayList;
import java.util.List;

/** ICU turns a text into Greek, decomposes it, finds its words and sorts them. */
public class Unicode implements Program {
    private final String text = new Samples().words(600);
    private final Transliterator toGreek = Transliterator.getInstance("Latin-Greek");
    private final Collator collator = Collator.getInstance(new ULocale("el"));

    @Override
    public long run() {
        String greek = Normalizer2.getNFDInstance().normalize(toGreek.transliterate(text));
        BreakIterator breaks = BreakIterator.getWordInstance(ULocale.ROOT);
        breaks.setText(greek);
        List<String> words = new ArrayList<>();
        for (int start = 0, end; (end = breaks.next()) != BreakIterator.DONE; start = end) {
            if (breaks.getRuleStatus() != BreakIterator.WORD_NONE) {
                words.add(greek.substring(start, end));
            }
        }
        check(words.size() == 600, "every word is found");
        words.sort(collator);
        return words.hashCode();
    }
}
