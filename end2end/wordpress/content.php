<?php

// Makes the users, posts and uploads that tests need.

declare(strict_types=1);

namespace Fixture;

use RuntimeException;

// Large enough for WordPress to make each of its usual sizes.
const PHOTO_WIDTH = 1200;
const PHOTO_HEIGHT = 800;

function orThrow(mixed $result): mixed
{
    return is_wp_error($result) ? throw new RuntimeException($result->get_error_message()) : $result;
}

/** @return array{name: string, password: string, email: string} */
function addUser(string $name, string $role): array
{
    $password = wp_generate_password();
    $email = "$name@example.test";
    $id = orThrow(wp_insert_user(['user_login' => $name, 'user_pass' => $password, 'user_email' => $email, 'role' => $role]));
    // The tour would cover the block editor.
    update_user_meta($id, 'wp_persisted_preferences', ['core/edit-post' => ['welcomeGuide' => false]]);
    return compact('name', 'password', 'email');
}

/**
 * A published post, unless `$fields` for wp_insert_post say otherwise. Its text is "The text of TITLE."
 *
 * @return array{id: int, path: string, title: string, text: string}
 */
function addPost(string $title, array $fields = []): array
{
    $text = "The text of $title.";
    $id = orThrow(wp_insert_post($fields + [
        'post_title' => $title,
        'post_content' => "<!-- wp:paragraph --><p>$text</p><!-- /wp:paragraph -->",
        'post_status' => 'publish',
        'post_author' => ADMINISTRATOR_ID,
    ], true));
    return ['id' => $id, 'path' => wp_make_link_relative(get_permalink($id)), 'title' => $title, 'text' => $text];
}

/** Uploads a JPEG as the post's featured image. */
function addPhoto(int $postId, string $fileName): int
{
    $photo = imagecreatetruecolor(PHOTO_WIDTH, PHOTO_HEIGHT);
    imagefill($photo, 0, 0, crc32($fileName) & 0xffffff);
    $file = wp_tempnam($fileName, FIXTURE_FOLDER . '/');
    imagejpeg($photo, $file);
    $id = orThrow(media_handle_sideload(['name' => $fileName, 'tmp_name' => $file], $postId));
    set_post_thumbnail($postId, $id);
    return $id;
}
