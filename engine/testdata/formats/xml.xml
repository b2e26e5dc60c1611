<?xml version='1.0' encoding='utf-8'?>
<ns0:orders xmlns:ns0="urn:shop">
  <ns0:order id="1">
    <user>zoë &amp; &lt;co&gt;</user>
    <price currency="EUR">12.5</price>
    <tag>a</tag>
    <tag>b</tag>
  </ns0:order>
  <ns0:order id="2">
    <user>007</user>
    <price currency="EUR">12.5</price>
    <tag>a</tag>
    <tag>b</tag>
  </ns0:order>
</ns0:orders>