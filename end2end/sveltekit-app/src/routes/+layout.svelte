<script>
  import { onMount } from "svelte";

  let { data, children } = $props();
  onMount(() => (document.body.dataset.hydrated = "true"));
</script>

<nav>
  <a href="/">Home</a>
  <a href="/members">Members</a>
  {#if data.member}<span>Signed in as {data.member}</span>{/if}
</nav>
<main>{@render children()}</main>
