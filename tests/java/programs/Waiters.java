import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Thousands of monitors stay in use through collections, among others that are inflated once and dropped. */
// options: -Xmx48m
public class Waiters {
    static volatile Object sink;

    static final class Mailbox {
        int letter, answer;

        synchronized void serve() {
            try {
                while (letter == 0)
                    wait();
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
            answer = letter;
        }

        synchronized void post(int value) {
            letter = value;
            notify();
        }
    }

    record Client(Mailbox mailbox, Thread thread) {
        static Client start() {
            Mailbox mailbox = new Mailbox();
            return new Client(mailbox, Thread.startVirtualThread(mailbox::serve));
        }

        int ask(int value) throws InterruptedException {
            mailbox.post(value);
            thread.join();
            return mailbox.answer;
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Client> clients = new ArrayList<>();
        for (int i = 0, end = 600 + Check.rounds(4000); i < end; i++)
            clients.add(Client.start());
        Collections.shuffle(clients, new Random(1));
        for (int i = 0; i < clients.size(); i++) {
            Check.equal(i + 1, clients.get(i).ask(i + 1));
            clients.set(i, Client.start());
            sink = new byte[10_000];
        }
        for (Client client : clients)
            Check.equal(-1, client.ask(-1));
        System.out.println(clients.size());
    }
}
