<?xml version="1.0"?>
<ruleset name="Purgeboard">
  <file>wordpress</file>
  <arg name="extensions" value="php"/>
  <rule ref="PSR12">
    <!-- A WordPress file defines constants and acts on them. -->
    <exclude name="PSR1.Files.SideEffects"/>
  </rule>
  <rule ref="Generic.Files.LineLength">
    <properties><property name="lineLimit" value="140"/></properties>
  </rule>
  <rule ref="Generic.PHP.RequireStrictTypes"/>
  <rule ref="Generic.PHP.Syntax"/>
</ruleset>
