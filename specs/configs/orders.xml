<?xml version="1.0" encoding="UTF-8"?>
<!-- A broker with limits, dead letters, virtual destinations and accounts. It needs
     ORDERS_PASSWORD in the environment, and `refmq check` finds nothing in it. -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="
         http://www.springframework.org/schema/beans
         http://www.springframework.org/schema/beans/spring-beans.xsd
         http://activemq.apache.org/schema/core
         http://activemq.apache.org/schema/core/activemq-core.xsd">

  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>

  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="orders" useJmx="false"
          dataDirectory="${activemq.data}" schedulerSupport="true"
          schedulePeriodForDestinationPurge="10000" offlineDurableSubscriberTimeout="86400000">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue=">" memoryLimit="1 mb" prioritizedMessages="true" queuePrefetch="10">
            <deadLetterStrategy>
              <individualDeadLetterStrategy queuePrefix="dead." processExpired="false"/>
            </deadLetterStrategy>
          </policyEntry>
          <policyEntry topic="prices.>" gcInactiveDestinations="true">
            <pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
          </policyEntry>
        </policyEntries>
      </policyMap>
    </destinationPolicy>

    <destinationInterceptors>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <virtualTopic name="events.>" prefix="for.*."/>
          <compositeQueue name="orders.new">
            <forwardTo>
              <queue physicalName="orders.all"/>
              <filteredDestination queue="orders.large" selector="total > 1000.0"/>
            </forwardTo>
          </compositeQueue>
        </virtualDestinations>
      </virtualDestinationInterceptor>
    </destinationInterceptors>

    <persistenceAdapter>
      <kahaDB directory="${activemq.data}/orders" journalMaxFileLength="16 mb"/>
    </persistenceAdapter>

    <plugins>
      <redeliveryPlugin>
        <redeliveryPolicyMap>
          <redeliveryPolicyMap>
            <defaultEntry>
              <redeliveryPolicy maximumRedeliveries="3" useExponentialBackOff="true"/>
            </defaultEntry>
          </redeliveryPolicyMap>
        </redeliveryPolicyMap>
      </redeliveryPlugin>
      <simpleAuthenticationPlugin>
        <users>
          <authenticationUser username="shop" password="${ORDERS_PASSWORD}" groups="shops, all"/>
        </users>
      </simpleAuthenticationPlugin>
      <authorizationPlugin>
        <map>
          <authorizationMap>
            <authorizationEntries>
              <authorizationEntry queue="orders.>" read="shops" write="shops" admin="shops"/>
              <authorizationEntry topic="ActiveMQ.Advisory.>" read="all" write="all" admin="all"/>
            </authorizationEntries>
            <tempDestinationAuthorizationEntry>
              <tempDestinationAuthorizationEntry read="all" write="all" admin="shops"/>
            </tempDestinationAuthorizationEntry>
          </authorizationMap>
        </map>
      </authorizationPlugin>
    </plugins>

    <systemUsage>
      <systemUsage sendFailIfNoSpaceAfterTimeout="30000">
        <memoryUsage><memoryUsage limit="256 mb"/></memoryUsage>
        <storeUsage><storeUsage limit="1 gb"/></storeUsage>
        <tempUsage><tempUsage limit="100 mb"/></tempUsage>
      </systemUsage>
    </systemUsage>

    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/>
      <transportConnector name="stomp"
                          uri="stomp://127.0.0.1:${STOMP_PORT:61613}?maximumConnections=500"/>
    </transportConnectors>
  </broker>
</beans>
