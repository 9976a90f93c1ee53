package bench.programs;

import bench.Program;
import bench.Samples;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.bouncycastle.crypto.InvalidCipherTextException;
import org.bouncycastle.crypto.digests.SHA3Digest;
import org.bouncycastle.crypto.engines.AESEngine;
import org.bouncycastle.crypto.modes.GCMBlockCipher;
import org.bouncycastle.crypto.params.AEADParameters;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.KeyParameter;
import org.bouncycastle.crypto.signers.Ed25519Signer;

/** AES-GCM, SHA-3 and Ed25519, all in plain Java. */
public class BouncyCastle implements Program {
    private final byte[] message = new Samples().words(20000).getBytes(StandardCharsets.UTF_8);

    private static byte[] cipher(boolean encrypt, byte[] key, byte[] input) throws InvalidCipherTextException {
        var gcm = GCMBlockCipher.newInstance(AESEngine.newInstance());
        gcm.init(encrypt, new AEADParameters(new KeyParameter(key), 128, new byte[12]));
        byte[] output = new byte[gcm.getOutputSize(input.length)];
        gcm.doFinal(output, gcm.processBytes(input, 0, input.length, output, 0));
        return output;
    }

    @Override
    public long run() throws InvalidCipherTextException {
        byte[] key = new byte[32];
        var sha3 = new SHA3Digest(256);
        sha3.update(message, 0, message.length);
        sha3.doFinal(key, 0);
        byte[] secret = cipher(true, key, message);
        check(Arrays.equals(message, cipher(false, key, secret)), "the message decrypts");
        long digest = 0;
        var signingKey = new Ed25519PrivateKeyParameters(key);
        for (int offset = 0; offset < 8000; offset += 1000) {
            var signer = new Ed25519Signer();
            signer.init(true, signingKey);
            signer.update(secret, offset, 1000);
            byte[] signature = signer.generateSignature();
            signer.init(false, signingKey.generatePublicKey());
            signer.update(secret, offset, 1000);
            check(signer.verifySignature(signature), "the signature verifies");
            digest = digest * 31 + Arrays.hashCode(signature);
        }
        return digest;
    }
}
