package bench.programs;

import bench.Program;
import bench.Samples;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.PhraseQuery;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.store.ByteBuffersDirectory;

/** Indexes documents, then finds them again by phrase. */
public class Lucene implements Program {
    private final Samples samples = new Samples();
    private final List<String> texts = Stream.generate(() -> samples.words(50)).limit(300).toList();

    @Override
    public long run() throws IOException {
        try (var directory = new ByteBuffersDirectory(); var analyzer = new StandardAnalyzer()) {
            try (var writer = new IndexWriter(directory, new IndexWriterConfig(analyzer))) {
                for (String text : texts) {
                    writer.addDocument(List.of(new TextField("body", text, Field.Store.YES)));
                }
            }
            long digest = 0;
            try (var reader = DirectoryReader.open(directory)) {
                var searcher = new IndexSearcher(reader);
                for (String text : texts.subList(0, 100)) {
                    String[] words = text.split(" ", 3);
                    ScoreDoc best = searcher.search(new PhraseQuery("body", words[0], words[1]), 5).scoreDocs[0];
                    String found = searcher.storedFields().document(best.doc).get("body");
                    check(found.contains(words[0] + " " + words[1]), "the best hit has the phrase");
                    digest = digest * 31 + best.doc;
                }
            }
            return digest;
        }
    }
}
