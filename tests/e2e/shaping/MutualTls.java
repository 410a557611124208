import java.io.File;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import java.util.concurrent.FutureTask;
import javax.net.ssl.*;

/**
 * A server and a client that require each other's certificates, and load their stores anew for each connection.
 *
 * <p>The arguments are the server's DNS name and a file. That file holds two lines, which name the folders of the server's
 * and of the client's Secret. For each connection it prints those folders, and the client's subject or the failure.
 */
public class MutualTls {
    public static void main(String[] arguments) throws Exception {
        while (true) {
            List<String> folders = Files.readAllLines(Path.of(arguments[1]));
            String outcome;
            try {
                outcome = connect(context(folders.get(0)), context(folders.get(1)), arguments[0]);
            } catch (Exception failure) {
                outcome = "failed: " + failure;
            }
            System.out.println(String.join(" ", folders) + " " + outcome);
            Thread.sleep(50);
        }
    }

    static SSLContext context(String folder) throws Exception {
        char[] password = Files.readString(Path.of(folder, "password")).toCharArray();
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(KeyStore.getInstance(new File(folder, "keystore.p12"), password), password);
        TrustManagerFactory roots = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        roots.init(KeyStore.getInstance(new File(folder, "truststore.p12"), "changeit".toCharArray()));
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), roots.getTrustManagers(), null);
        return context;
    }

    static String connect(SSLContext server, SSLContext client, String name) throws Exception {
        InetAddress loopback = InetAddress.getByAddress(name, new byte[] {127, 0, 0, 1});
        try (var listener = (SSLServerSocket) server.getServerSocketFactory().createServerSocket(0, 1, loopback)) {
            listener.setNeedClientAuth(true);
            var serving = new FutureTask<Void>(() -> {
                try (var socket = (SSLSocket) listener.accept()) {
                    socket.startHandshake();
                    socket.getOutputStream().write(socket.getSession().getPeerPrincipal().getName().getBytes());
                }
                return null;
            });
            new Thread(serving).start();
            try (var socket = (SSLSocket) client.getSocketFactory().createSocket(loopback, listener.getLocalPort())) {
                SSLParameters parameters = socket.getSSLParameters();
                parameters.setEndpointIdentificationAlgorithm("HTTPS");
                socket.setSSLParameters(parameters);
                String subject = new String(socket.getInputStream().readAllBytes());
                serving.get();
                return subject;
            }
        }
    }
}
