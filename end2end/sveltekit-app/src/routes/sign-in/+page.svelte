<script>
  import { enhance } from "$app/forms";
</script>

<h1>Sign in</h1>
<form method="POST" use:enhance>
  <label>Name <input name="name" /></label>
  <button>Sign in</button>
</form>
