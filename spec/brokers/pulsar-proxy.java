import org.apache.pulsar.broker.authentication.AuthenticationService;
import org.apache.pulsar.client.impl.auth.AuthenticationDisabled;
import org.apache.pulsar.common.configuration.PulsarConfigurationLoader;
import org.apache.pulsar.proxy.server.ProxyConfiguration;
import org.apache.pulsar.proxy.server.ProxyService;

/** Pulsar's proxy for the binary protocol, without the web server that its own starter adds. Argument: its settings. */
class BinaryProxy {
  public static void main(String[] args) throws Exception {
    ProxyConfiguration settings = PulsarConfigurationLoader.create(args[0], ProxyConfiguration.class);
    var authentication = new AuthenticationService(PulsarConfigurationLoader.convertFrom(settings));
    new ProxyService(settings, authentication, AuthenticationDisabled.INSTANCE).start();
    Thread.sleep(Long.MAX_VALUE);
  }
}
